/* A rank of a drill, on the drop-in's wire. tests/examples/drill_rank.rs does the rest. */
#include "expect.h"

#include <pinc_mpi.h>

void drill_rank(size_t count, char **arguments, void (*finalize)(void));

static void finalize(void) { MPI_Finalize(); }

int main(int argc, char **argv) {
    PINC_Comm unused;
    start_job(MPI_THREAD_MULTIPLE);
    OK(pinc_comm_from_mpi(MPI_COMM_WORLD, &unused));
    drill_rank(argc - 1, argv + 1, finalize);
    return MPI_Finalize();
}

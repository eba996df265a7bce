/* transport multiple|single
 *
 * A communicator as a group. It passes pinc's checks, and writes the file of `rank`. */
#include "expect.h"

#include <pinc_mpi.h>

enum { ROWS = 96, WIDTH = 3000 };

#define SAYS(words) CHECK(strstr(pinc_commux_last_error(), words))

static void write_file(MPI_Comm io_comm) {
    static double values[ROWS * WIDTH];
    int nc, dims[2], first = WIDTH * rank / ranks, width = WIDTH * (rank + 1) / ranks - first;
    for (int i = 0; i < ROWS * width; i++) values[i] = i / width * WIDTH + first + i % width;
    PINC_Comm group;
    OK(pinc_comm_from_mpi(io_comm, &group)); /* collective */
    OK(ncmpix_create(group, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(pinc_comm_free(&group)); /* The file keeps what it needs. */
    OK(ncmpix_def_dim(nc, "y", ROWS, &dims[0]));
    OK(ncmpix_def_dim(nc, "x", WIDTH, &dims[1]));
    OK(ncmpix_def_var(nc, "v", NC_DOUBLE, 2, dims, NULL));
    OK(ncmpix_enddef(nc));
    OK(ncmpix_put_vara_double_all(nc, 0, (PINC_Offset[]){0, first}, (PINC_Offset[]){ROWS, width},
                                  values));
    OK(ncmpix_close(nc));
}

static void other_lengths(int more, int is_plain) {
    PINC_Comm comm;
    char bytes[200];
    for (int i = 0; i < 200; i++) bytes[i] = is_plain ? 7 : i;
    OK(pinc_comm_from_mpi(MPI_COMM_WORLD, &comm));
    int status = pinc_comm_bcast(bytes, rank == 1 ? 100 + more : 100, PINC_BYTE, 0, comm);
    if (rank == 1) FAILS(status, NC_EMULTIDEFINE_FNC_ARGS), SAYS("rank 0 sent");
    OK(pinc_comm_free(&comm));
}

int main(int argc, char **argv) {
    const char *name;
    PINC_Comm comm;
    MPI_Comm copy;
    FAILS(pinc_comm_from_mpi(MPI_COMM_WORLD, &comm), NC_EMPI);
    start_job(argc > 1 && !strcmp(argv[1], "multiple") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    FAILS(pinc_comm_from_mpi(MPI_COMM_NULL, &comm), NC_EINVAL);
    for (int i = 0; i < 4; i++) other_lengths(i % 2 ? 1 : -1, i / 2);

    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    OK(pinc_comm_from_mpi(copy, &comm));
    MPI_Comm_free(&copy);
    CHECK(!pinc_comm_backend(comm, &name) && !strcmp(name, "mpi"));
    OK(pinc_comm_check(comm));
    write_file(MPI_COMM_WORLD);

    /* Rank 0 leaves early. */
    if (rank > 0) FAILS(pinc_comm_barrier(comm), NC_EMPI), SAYS("rank 0 has called MPI_Finalize");
    MPI_Finalize();
    if (rank == 0 && ranks > 1) FAILS(pinc_comm_barrier(comm), NC_EMPI), SAYS("finalized");
    OK(pinc_comm_free(&comm));
    return 0;
}

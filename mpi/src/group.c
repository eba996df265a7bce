/* From an MPI_Comm to a group. */
#include <pthread.h>
#include <stdlib.h>

#include "internal.h"

/* Under this key, a communicator keeps the group of its files. */
static int group_key = MPI_KEYVAL_INVALID;

static int free_group(MPI_Comm comm, int key, void *value, void *state) {
    PINC_Comm group = value;
    (void)comm, (void)key, (void)state;
    pinc_comm_free(&group);
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. */
static int at_finalize(MPI_Comm self, int key, void *value, void *state) {
    (void)self, (void)key, (void)value, (void)state;
    pinc_await_background();
    end_wires();
    return MPI_SUCCESS;
}

/* `pinc run` and torchrun set this variable, but tell MPI nothing. */
static void check_launcher(void) {
    int size;
    const char *launched = getenv("WORLD_SIZE");
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size == 1 && launched && atoi(launched) > 1)
        complain("WORLD_SIZE is above 1, but this MPI job has one rank; start it with mpiexec or srun");
}

static void make_keys(void) {
    int key;
    if (!has_world()) return;
    check_launcher();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_group, &group_key, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

static int check(MPI_Comm comm) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int finished, is_inter;
    MPI_Finalized(&finished);
    /* Any other communicator may come from a session, which Open MPI 5 has although it says MPI 3. */
    bool needs_world = comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF;
    if (needs_world ? !has_world() || finished : finished && MPI_VERSION < 4) {
        complain("MPI is needed, but MPI_Init has not been called, or MPI_Finalize has");
        return NC_EMPI;
    }
    if (comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &is_inter) || is_inter) {
        complain("the communicator is MPI_COMM_NULL or an inter-communicator");
        return NC_EINVAL;
    }
    if (!finished) pthread_once(&once, make_keys);
    return NC_NOERR;
}

int pinc_comm_from_mpi(MPI_Comm mpi, PINC_Comm *comm) {
    int status = check(mpi);
    return status ? status : connect_wire(mpi, comm);
}

/* The files of a communicator share a wire, so that ranks in calls on different ones hear of it. */
int group_for_file(MPI_Comm mpi, PINC_Comm *comm) {
    PINC_Comm kept;
    int size, found, status = check(mpi);
    if (status) return status;
    /* A session may end with no hook, and one rank has no one to hear from. */
    MPI_Comm_size(mpi, &size);
    if (size == 1 || group_key == MPI_KEYVAL_INVALID) return connect_wire(mpi, comm);
    MPI_Comm_get_attr(mpi, group_key, &kept, &found);
    if (!found && (status = connect_wire(mpi, &kept))) return status;
    if (!found) MPI_Comm_set_attr(mpi, group_key, kept);
    return pinc_comm_dup(kept, comm);
}

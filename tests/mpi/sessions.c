/* A program that has a session, and never calls MPI_Init. */
#include "expect.h"

int main(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Datatype pair;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "pinc", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &ranks);
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair), MPI_Type_commit(&pair);

    int nc, x, var, got[16];
    OK(ncmpi_create(comm, "out.nc", NC_CLOBBER, MPI_INFO_NULL, &nc));
    OK(ncmpi_def_dim(nc, "x", 2 * ranks, &x)), OK(ncmpi_def_var(nc, "v", NC_INT, 1, &x, &var));
    OK(ncmpi_enddef(nc));
    OK(ncmpi_put_vara_all(nc, var, AT(2 * rank), AT(2), (int[]){2 * rank, -1, 2 * rank + 1}, 1, pair));
    OK(ncmpi_get_var_int_all(nc, var, got)), OK(ncmpi_close(nc));
    for (int i = 0; i < 2 * ranks; i++) CHECK(got[i] == i);

    MPI_Type_free(&pair), MPI_Comm_free(&comm), MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
}

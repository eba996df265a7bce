/* A C library that Python loads. It writes in the job that Python has joined. */
#include <pnetcdf_comm.h>

int write_ranks(const char *path) {
    int rank, size, nc, dim, var, status;
    /* Unlike a create, these do not join a job. */
    if (pinc_commux_rank(&rank) || pinc_commux_size(&size)) return -1;
    PINC_Offset start = rank, count = 1;
    float value = 10 + rank;
    if ((status = ncmpix_create(PINC_COMM_WORLD, path, NC_CLOBBER, PINC_INFO_NULL, &nc)) ||
        (status = ncmpix_def_dim(nc, "rank", size, &dim)) ||
        (status = ncmpix_def_var(nc, "v", NC_FLOAT, 1, &dim, &var)) ||
        (status = ncmpix_enddef(nc)) ||
        (status = ncmpix_put_vara_float_all(nc, var, &start, &count, &value)))
        return status;
    return ncmpix_close(nc);
}

/* Writes a record of four values to a file that Python has open. */
int write_record(int nc, const char *name, int record) {
    int var, status = ncmpix_inq_varid(nc, name, &var);
    PINC_Offset start[] = {record, 0}, count[] = {1, 4};
    return status ? status : ncmpix_put_vara_int_all(nc, var, start, count, (int[]){1, 2, 3, 4});
}

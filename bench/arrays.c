/* For arrays.py: what its Python does, in C. Each rank has some columns of some rows. */
#include <pnetcdf_comm.h>

int write_field(const char *path, const PINC_Offset *shape, const PINC_Offset *start,
                const PINC_Offset *count, const float *values) {
    int nc, dims[2], var, status;
    if ((status = ncmpix_create(PINC_COMM_WORLD, path, NC_CLOBBER, PINC_INFO_NULL, &nc)) ||
        (status = ncmpix_def_dim(nc, "y", shape[0], &dims[0])) ||
        (status = ncmpix_def_dim(nc, "x", shape[1], &dims[1])) ||
        (status = ncmpix_def_var(nc, "v", NC_FLOAT, 2, dims, &var)) ||
        (status = ncmpix_enddef(nc)) ||
        (status = ncmpix_put_vara_float_all(nc, var, start, count, values)))
        return status;
    return ncmpix_close(nc);
}

int read_field(const char *path, const PINC_Offset *start, const PINC_Offset *count,
               float *values) {
    int nc, status;
    if ((status = ncmpix_open(PINC_COMM_WORLD, path, NC_NOWRITE, PINC_INFO_NULL, &nc)) ||
        (status = ncmpix_get_vara_float_all(nc, 0, start, count, values)))
        return status;
    return ncmpix_close(nc);
}

/* PNETCDF_SAFE_MODE: ranks compare the arguments of a call that must have the same on all, and so
 * learn of a difference at the call that makes it. */
#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "internal.h"

/* An argument, and the code for one that differs. */
typedef struct {
    int code;
    const void *bytes;
    size_t len;
} Argument;

/* The arguments of one call, and the dimensions that libpinc allows a variable. */
enum { MOST = 6, MOST_DIMENSIONS = 1024 };

#define VALUE(code, variable) {code, &(variable), sizeof(variable)}
#define ID(variable) VALUE(NC_EMULTIDEFINE_FNC_ARGS, variable)
#define TEXT(code, text) {code, text, (text) ? strlen(text) : 0}
/* An error, unless all ranks are in this function with these arguments. */
#define SAME(ncid, ...)                                                                            \
    (safe_group(ncid) == PINC_COMM_NONE                                                            \
         ? NC_NOERR                                                                                \
         : compare(safe_group(ncid),                                                               \
                   (Argument[MOST]){{NC_EMULTIDEFINE_FNC_ARGS, __func__, sizeof __func__},         \
                                    __VA_ARGS__}))

/* FNV-1a. */
static uint64_t fingerprint(Argument argument) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; argument.bytes && i < argument.len; i++)
        hash = (hash ^ ((const unsigned char *)argument.bytes)[i]) * 0x100000001b3u;
    return hash;
}

static int compare(PINC_Comm group, const Argument *arguments) {
    /* The largest of each, and the complement of the least. */
    uint64_t bounds[MOST][2];
    for (int i = 0; i < MOST; i++)
        bounds[i][0] = fingerprint(arguments[i]), bounds[i][1] = ~bounds[i][0];
    if (pinc_comm_allreduce(NULL, bounds, 2 * MOST, PINC_UNSIGNED_LONG_LONG, PINC_MAX, group))
        return NC_EMPI;
    for (int i = 0; i < MOST; i++)
        if (bounds[i][0] != ~bounds[i][1]) return arguments[i].code;
    return NC_NOERR;
}

int worst(PINC_Comm group, int status) {
    int failure = pinc_comm_allreduce(NULL, &status, 1, PINC_INT, PINC_MIN, group);
    return failure ? failure : status;
}

int begin_transfer(int ncid) { return SAME(ncid, {0}); }

int end_transfer(int ncid, int status) {
    PINC_Comm group = safe_group(ncid);
    if (group == PINC_COMM_NONE) return status;
    int all = worst(group, status == NC_ERANGE ? NC_NOERR : status);
    return all ? all : status;
}

void await_closing(int ncid) {
    while (SAME(ncid, {0}) == NC_EMULTIDEFINE_FNC_ARGS) continue;
}

static size_t size_of(nc_type xtype) {
    static const char sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    return xtype >= 0 && xtype <= NC_UINT64 ? sizes[xtype] : 0;
}

int same_attribute(int ncid, int varid, const char *name, nc_type xtype, MPI_Offset len,
                   const void *values, size_t size) {
    return SAME(ncid, ID(varid), TEXT(NC_EMULTIDEFINE_ATTR_NAME, name),
                VALUE(NC_EMULTIDEFINE_ATTR_TYPE, xtype), VALUE(NC_EMULTIDEFINE_ATTR_LEN, len),
                {NC_EMULTIDEFINE_ATTR_VAL, values, len > 0 && len <= INT_MAX ? len * size : 0});
}

int ncmpi_put_att(int ncid, int varid, const char *name, nc_type xtype, MPI_Offset len,
                  const void *buf) {
    int status = same_attribute(ncid, varid, name, xtype, len, buf, size_of(xtype));
    return status ? status : ncmpix_put_att(ncid, varid, name, xtype, len, buf);
}

int ncmpi_put_att_text(int ncid, int varid, const char *name, MPI_Offset len, const char *buf) {
    return ncmpi_put_att(ncid, varid, name, NC_CHAR, len, buf);
}

int ncmpi_copy_att(int ncid_in, int varid_in, const char *name, int ncid_out, int varid_out) {
    int status = SAME(ncid_out, TEXT(NC_EMULTIDEFINE_ATTR_NAME, name), ID(varid_in), ID(varid_out));
    return status ? status : ncmpix_copy_att(ncid_in, varid_in, name, ncid_out, varid_out);
}

int ncmpi_rename_att(int ncid, int varid, const char *name, const char *newname) {
    int status = SAME(ncid, TEXT(NC_EMULTIDEFINE_ATTR_NAME, name),
                      TEXT(NC_EMULTIDEFINE_ATTR_NAME, newname), ID(varid));
    return status ? status : ncmpix_rename_att(ncid, varid, name, newname);
}

int ncmpi_del_att(int ncid, int varid, const char *name) {
    int status = SAME(ncid, TEXT(NC_EMULTIDEFINE_ATTR_NAME, name), ID(varid));
    return status ? status : ncmpix_del_att(ncid, varid, name);
}

int ncmpi_def_dim(int ncid, const char *name, MPI_Offset len, int *dimid) {
    int status =
        SAME(ncid, TEXT(NC_EMULTIDEFINE_DIM_NAME, name), VALUE(NC_EMULTIDEFINE_DIM_SIZE, len));
    return status ? status : ncmpix_def_dim(ncid, name, len, dimid);
}

int ncmpi_def_var(int ncid, const char *name, nc_type xtype, int ndims, const int *dimids,
                  int *varid) {
    size_t len = ndims > 0 && ndims <= MOST_DIMENSIONS ? ndims * sizeof *dimids : 0;
    int status =
        SAME(ncid, TEXT(NC_EMULTIDEFINE_VAR_NAME, name), VALUE(NC_EMULTIDEFINE_VAR_TYPE, xtype),
             VALUE(NC_EMULTIDEFINE_VAR_NDIMS, ndims), {NC_EMULTIDEFINE_VAR_DIMIDS, dimids, len});
    return status ? status : ncmpix_def_var(ncid, name, xtype, ndims, dimids, varid);
}

int ncmpi_rename_dim(int ncid, int dimid, const char *name) {
    int status = SAME(ncid, TEXT(NC_EMULTIDEFINE_DIM_NAME, name), ID(dimid));
    return status ? status : ncmpix_rename_dim(ncid, dimid, name);
}

int ncmpi_rename_var(int ncid, int varid, const char *name) {
    int status = SAME(ncid, TEXT(NC_EMULTIDEFINE_VAR_NAME, name), ID(varid));
    return status ? status : ncmpix_rename_var(ncid, varid, name);
}

int ncmpi_set_fill(int ncid, int fillmode, int *old_mode) {
    int status = SAME(ncid, VALUE(NC_EMULTIDEFINE_FILL_MODE, fillmode));
    return status ? status : ncmpix_set_fill(ncid, fillmode, old_mode);
}

int ncmpi_def_var_fill(int ncid, int varid, int no_fill, const void *fill_value) {
    nc_type xtype = NC_NAT;
    if (!no_fill) ncmpix_inq_vartype(ncid, varid, &xtype);
    int status = SAME(ncid, ID(varid), ID(no_fill),
                      {NC_EMULTIDEFINE_VAR_FILL_VALUE, fill_value, size_of(xtype)});
    return status ? status : ncmpix_def_var_fill(ncid, varid, no_fill, fill_value);
}

int ncmpi_fill_var_rec(int ncid, int varid, MPI_Offset record) {
    int status = SAME(ncid, ID(varid), ID(record));
    return status ? status : ncmpix_fill_var_rec(ncid, varid, record);
}

int ncmpi__enddef(int ncid, MPI_Offset h_minfree, MPI_Offset v_align, MPI_Offset v_minfree,
                  MPI_Offset r_align) {
    int status = SAME(ncid, ID(h_minfree), ID(v_align), ID(v_minfree), ID(r_align));
    return status ? status : ncmpix__enddef(ncid, h_minfree, v_align, v_minfree, r_align);
}

int ncmpi_enddef(int ncid) { return ncmpi__enddef(ncid, 0, 0, 0, 0); }

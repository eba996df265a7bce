/* Generated from api/table by `make api`. */
/* What netCDF-4 adds, with libnetcdf's arguments. Include <pnetcdf_comm.h> instead.
 *
 * A file has one flat list of dimensions, of variables and of global attributes. What a group holds
 * is named by its path, such as "ocean/ice/thickness". Defining it makes its groups too. */

/* How a variable is stored: chosen after its ncmpix_def_var, and before the next ncmpix_enddef. A
 * classic file gives NC_ENOTNC4, but answers the questions. Null chunk sizes are pinc's choice. */
int ncmpix_def_var_chunking(int ncid, int varid, int storage, const PINC_Offset *chunksizes);
int ncmpix_def_var_deflate(int ncid, int varid, int shuffle, int deflate, int level);
int ncmpix_def_var_fletcher32(int ncid, int varid, int fletcher);
int ncmpix_def_var_quantize(int ncid, int varid, int mode, int nsd);
int ncmpix_def_var_endian(int ncid, int varid, int endian);
int ncmpix_def_var_zstandard(int ncid, int varid, int level);
int ncmpix_inq_var_chunking(int ncid, int varid, int *storage, PINC_Offset *chunksizes);
int ncmpix_inq_var_deflate(int ncid, int varid, int *shuffle, int *deflate, int *level);
int ncmpix_inq_var_fletcher32(int ncid, int varid, int *fletcher);
int ncmpix_inq_var_quantize(int ncid, int varid, int *mode, int *nsd);
int ncmpix_inq_var_endian(int ncid, int varid, int *endian);
int ncmpix_inq_var_zstandard(int ncid, int varid, int *has_filter, int *level);

/* Groups, and the ids of all unlimited dimensions. */
int ncmpix_def_group(int ncid, const char *path);
int ncmpix_inq_ngroups(int ncid, int *ngroups);
int ncmpix_inq_unlimdims(int ncid, int *nunlimdims, int *dimids);
/* The whole path of an item of one of the lists NC_LIST_..., or of an attribute. It may be longer
 * than NC_MAX_NAME. Ask for the length first, and make room for one byte more. */
int ncmpix_inq_fullname(int ncid, int list, int index, PINC_Offset *len, char *path);
int ncmpix_inq_att_fullname(int ncid, int varid, int attnum, PINC_Offset *len, char *path);

/* NC_STRING. Each string that is read is allocated, and ncmpix_free_string frees it. All strings
 * that are written pass through rank 0, so only a file of one rank takes them in independent mode. */
int ncmpix_put_att_string(int ncid, int varid, const char *name, PINC_Offset len,
                          const char *const *strings);
int ncmpix_get_att_string(int ncid, int varid, const char *name, char **strings);
int ncmpix_put_vara_string_all(int ncid, int varid, const PINC_Offset *start,
                               const PINC_Offset *count, const char *const *strings);
int ncmpix_put_varn_string_all(int ncid, int varid, int num, PINC_Offset *const *starts,
                               PINC_Offset *const *counts, const char *const *strings);
int ncmpix_put_vara_string(int ncid, int varid, const PINC_Offset *start, const PINC_Offset *count,
                           const char *const *strings);
int ncmpix_get_vara_string_all(int ncid, int varid, const PINC_Offset *start,
                               const PINC_Offset *count, char **strings);
int ncmpix_get_vara_string(int ncid, int varid, const PINC_Offset *start, const PINC_Offset *count,
                           char **strings);
int ncmpix_free_string(PINC_Offset len, char **strings);

/* Generated from api/table by `make api`. */
/* PnetCDF's C interface with no MPI: ncmpi_ is spelled ncmpix_ here, and MPI_ is spelled PINC_.
 *
 * Each function returns NC_NOERR or an NC_E code, and pinc_commux_last_error() then has the whole
 * story. An output pointer that is null is skipped, unless it is a file's id or data. Different
 * files may be used from different threads at once. */
#ifndef PNETCDF_COMM_H
#define PNETCDF_COMM_H

#include "pinc/constants.h"
#include "pinc/objects.h"
#include "pinc/transport.h"

#define PNETCDF_COMM_BACKEND_MPI 1
#define PNETCDF_COMM_BACKEND_COMMUX 2
#define PNETCDF_COMM_BACKEND 2
#define PNETCDF_ENABLE_COMMUX 1

#ifdef __cplusplus
extern "C" {
#endif

/* The library. None of these texts is ever freed. */
const char *ncmpix_strerror(int err);
const char *ncmpix_strerrno(int err);
const char *ncmpix_inq_libvers(void);
/* Always "commux", as in pinc 0.2.0; pinc_comm_backend names the transport. */
const char *ncmpix_comm_backend(void);
int ncmpix_set_default_format(int format, int *old_format);
int ncmpix_inq_default_format(int *format);
int ncmpix_inq_files_opened(int *num, int *ncids);
int ncmpix_inq_malloc_size(PINC_Offset *size);
int ncmpix_inq_malloc_max_size(PINC_Offset *size);
int ncmpix_inq_malloc_list(void);

/* Files and their modes. The first create or open on the world joins the job, or runs alone when
 * there is no launcher. Close completes pending puts. */
int ncmpix_create(PINC_Comm comm, const char *path, int cmode, PINC_Info info, int *ncid);
int ncmpix_open(PINC_Comm comm, const char *path, int omode, PINC_Info info, int *ncid);
int ncmpix_delete(const char *path, PINC_Info info);
int ncmpix_inq_file_format(const char *path, int *format);
int ncmpix_enddef(int ncid);
int ncmpix__enddef(int ncid, PINC_Offset h_minfree, PINC_Offset v_align, PINC_Offset v_minfree,
                   PINC_Offset r_align);
int ncmpix_redef(int ncid);
int ncmpix_begin_indep_data(int ncid);
int ncmpix_end_indep_data(int ncid);
int ncmpix_sync(int ncid);
int ncmpix_sync_numrecs(int ncid);
int ncmpix_flush(int ncid);
int ncmpix_abort(int ncid);
int ncmpix_close(int ncid);

/* Definitions. They are local in define mode, and collective where data mode allows them. */
int ncmpix_def_dim(int ncid, const char *name, PINC_Offset len, int *dimid);
int ncmpix_def_var(int ncid, const char *name, nc_type xtype, int ndims, const int *dimids,
                   int *varid);
int ncmpix_rename_dim(int ncid, int dimid, const char *name);
int ncmpix_rename_var(int ncid, int varid, const char *name);
int ncmpix_set_fill(int ncid, int fillmode, int *old_mode);
int ncmpix_def_var_fill(int ncid, int varid, int no_fill, const void *fill_value);
int ncmpix_fill_var_rec(int ncid, int varid, PINC_Offset record);

/* Attributes; the typed forms are in pinc/data.h. */
int ncmpix_put_att(int ncid, int varid, const char *name, nc_type xtype, PINC_Offset len,
                   const void *buf);
int ncmpix_put_att_text(int ncid, int varid, const char *name, PINC_Offset len, const char *buf);
int ncmpix_get_att(int ncid, int varid, const char *name, void *buf);
int ncmpix_copy_att(int ncid_in, int varid_in, const char *name, int ncid_out, int varid_out);
int ncmpix_rename_att(int ncid, int varid, const char *name, const char *newname);
int ncmpix_del_att(int ncid, int varid, const char *name);

/* Questions, all local. A name needs room for NC_MAX_NAME + 1 bytes. */
int ncmpix_inq(int ncid, int *ndims, int *nvars, int *ngatts, int *unlimdimid);
int ncmpix_inq_ndims(int ncid, int *ndims);
int ncmpix_inq_nvars(int ncid, int *nvars);
int ncmpix_inq_natts(int ncid, int *ngatts);
int ncmpix_inq_unlimdim(int ncid, int *unlimdimid);
int ncmpix_inq_num_rec_vars(int ncid, int *nvars);
int ncmpix_inq_num_fix_vars(int ncid, int *nvars);
int ncmpix_inq_format(int ncid, int *format);
int ncmpix_inq_version(int ncid, int *mode);
int ncmpix_inq_path(int ncid, int *pathlen, char *path);
int ncmpix_inq_file_info(int ncid, PINC_Info *info_used);
int ncmpix_get_file_info(int ncid, PINC_Info *info_used);
int ncmpix_inq_striping(int ncid, int *striping_size, int *striping_count);
int ncmpix_inq_header_size(int ncid, PINC_Offset *size);
int ncmpix_inq_header_extent(int ncid, PINC_Offset *extent);
int ncmpix_inq_recsize(int ncid, PINC_Offset *size);
int ncmpix_inq_put_size(int ncid, PINC_Offset *size);
int ncmpix_inq_get_size(int ncid, PINC_Offset *size);

int ncmpix_inq_dimid(int ncid, const char *name, int *dimid);
int ncmpix_inq_dim(int ncid, int dimid, char *name, PINC_Offset *len);
int ncmpix_inq_dimname(int ncid, int dimid, char *name);
int ncmpix_inq_dimlen(int ncid, int dimid, PINC_Offset *len);

int ncmpix_inq_varid(int ncid, const char *name, int *varid);
int ncmpix_inq_var(int ncid, int varid, char *name, nc_type *xtype, int *ndims, int *dimids,
                   int *natts);
int ncmpix_inq_varname(int ncid, int varid, char *name);
int ncmpix_inq_vartype(int ncid, int varid, nc_type *xtype);
int ncmpix_inq_varndims(int ncid, int varid, int *ndims);
int ncmpix_inq_vardimid(int ncid, int varid, int *dimids);
int ncmpix_inq_varnatts(int ncid, int varid, int *natts);
int ncmpix_inq_varoffset(int ncid, int varid, PINC_Offset *offset);
int ncmpix_inq_var_fill(int ncid, int varid, int *no_fill, void *fill_value);

int ncmpix_inq_att(int ncid, int varid, const char *name, nc_type *xtype, PINC_Offset *len);
int ncmpix_inq_attid(int ncid, int varid, const char *name, int *attnum);
int ncmpix_inq_atttype(int ncid, int varid, const char *name, nc_type *xtype);
int ncmpix_inq_attlen(int ncid, int varid, const char *name, PINC_Offset *len);
int ncmpix_inq_attname(int ncid, int varid, int attnum, char *name);

/* Queued requests. A count may also be NC_REQ_ALL, NC_PUT_REQ_ALL or NC_GET_REQ_ALL. The buffer of
 * an iput or iget belongs to the request until it is waited for or cancelled. */
int ncmpix_wait(int ncid, int count, int *requests, int *statuses);
int ncmpix_wait_all(int ncid, int count, int *requests, int *statuses);
int ncmpix_cancel(int ncid, int count, int *requests, int *statuses);
int ncmpix_inq_nreqs(int ncid, int *nreqs);
int ncmpix_buffer_attach(int ncid, PINC_Offset size);
int ncmpix_buffer_detach(int ncid);
int ncmpix_inq_buffer_size(int ncid, PINC_Offset *size);
int ncmpix_inq_buffer_usage(int ncid, PINC_Offset *usage);

#include "pinc/data.h"
#include "pinc/extensions.h"
#include "pinc/netcdf4.h"

#ifdef __cplusplus
}
#endif
#endif

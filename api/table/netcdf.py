"""PnetCDF's functions, but for the typed ones."""

from model import BEGIN_C, DIMID, END_C, NAME, NCID, VARID, XTYPE, Constant, Function, Header, Item, array, comm, index, info, inout, number, offset, out, per_axis, sized, text, values

ITEMS: list[Item] = [
"""\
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
""",
Constant("PNETCDF_COMM_BACKEND_MPI", '1'),
Constant("PNETCDF_COMM_BACKEND_COMMUX", '2'),
Constant("PNETCDF_COMM_BACKEND", '2'),
Constant("PNETCDF_ENABLE_COMMUX", '1'),
'',
BEGIN_C,
"",
'/* The library. None of these texts is ever freed. */',
Function("ncmpix_strerror", number("err"), gives_text=True),
Function("ncmpix_strerrno", number("err"), gives_text=True),
Function("ncmpix_inq_libvers", gives_text=True),
'/* Always "commux", as in pinc 0.2.0; pinc_comm_backend names the transport. */',
Function("ncmpix_comm_backend", gives_text=True, pnetcdf=False, fortran=False),
Function("ncmpix_set_default_format", number("format"), out(number("old_format"))),
Function("ncmpix_inq_default_format", out(number("format"))),
Function("ncmpix_inq_files_opened", out(number("num")), out(array(number("ncids")))),
Function("ncmpix_inq_malloc_size", out(offset("size"))),
Function("ncmpix_inq_malloc_max_size", out(offset("size"))),
Function("ncmpix_inq_malloc_list"),
"",
"""\
/* Files and their modes. The first create or open on the world joins the job, or runs alone when
 * there is no launcher. Close completes pending puts. */""",
Function("ncmpix_create", comm(), text("path"), number("cmode"), info(), out(NCID)),
Function("ncmpix_open", comm(), text("path"), number("omode"), info(), out(NCID)),
Function("ncmpix_delete", text("path"), info()),
Function("ncmpix_inq_file_format", text("path"), out(number("format"))),
Function("ncmpix_enddef", NCID),
Function("ncmpix__enddef", NCID, offset("h_minfree"), offset("v_align"), offset("v_minfree"), offset("r_align")),
Function("ncmpix_redef", NCID),
Function("ncmpix_begin_indep_data", NCID),
Function("ncmpix_end_indep_data", NCID),
Function("ncmpix_sync", NCID),
Function("ncmpix_sync_numrecs", NCID),
Function("ncmpix_flush", NCID),
Function("ncmpix_abort", NCID),
Function("ncmpix_close", NCID),
"",
'/* Definitions. They are local in define mode, and collective where data mode allows them. */',
Function("ncmpix_def_dim", NCID, NAME, offset("len"), out(DIMID)),
Function("ncmpix_def_var", NCID, NAME, XTYPE, number("ndims"), per_axis(index("dimids"), "ndims"), out(VARID)),
Function("ncmpix_rename_dim", NCID, DIMID, NAME),
Function("ncmpix_rename_var", NCID, VARID, NAME),
Function("ncmpix_set_fill", NCID, number("fillmode"), out(number("old_mode"))),
Function("ncmpix_def_var_fill", NCID, VARID, number("no_fill"), values("fill_value")),
Function("ncmpix_fill_var_rec", NCID, VARID, index("record", "PINC_Offset")),
"",
'/* Attributes; the typed forms are in pinc/data.h. */',
Function("ncmpix_put_att", NCID, VARID, NAME, XTYPE, offset("len"), values("buf")),
Function("ncmpix_put_att_text", NCID, VARID, NAME, offset("len"), values("buf", "char")),
Function("ncmpix_get_att", NCID, VARID, NAME, out(values("buf"))),
Function("ncmpix_copy_att", number("ncid_in"), index("varid_in"), NAME, number("ncid_out"), index("varid_out")),
Function("ncmpix_rename_att", NCID, VARID, NAME, text("newname")),
Function("ncmpix_del_att", NCID, VARID, NAME),
"",
'/* Questions, all local. A name needs room for NC_MAX_NAME + 1 bytes. */',
Function("ncmpix_inq", NCID, out(number("ndims")), out(number("nvars")), out(number("ngatts")), out(index("unlimdimid"))),
Function("ncmpix_inq_ndims", NCID, out(number("ndims"))),
Function("ncmpix_inq_nvars", NCID, out(number("nvars"))),
Function("ncmpix_inq_natts", NCID, out(number("ngatts"))),
Function("ncmpix_inq_unlimdim", NCID, out(index("unlimdimid"))),
Function("ncmpix_inq_num_rec_vars", NCID, out(number("nvars"))),
Function("ncmpix_inq_num_fix_vars", NCID, out(number("nvars"))),
Function("ncmpix_inq_format", NCID, out(number("format"))),
Function("ncmpix_inq_version", NCID, out(number("mode"))),
Function("ncmpix_inq_path", NCID, out(number("pathlen")), sized(out(text("path")), "pathlen")),
Function("ncmpix_inq_file_info", NCID, out(info("info_used"))),
Function("ncmpix_get_file_info", NCID, out(info("info_used"))),
Function("ncmpix_inq_striping", NCID, out(number("striping_size")), out(number("striping_count"))),
Function("ncmpix_inq_header_size", NCID, out(offset("size"))),
Function("ncmpix_inq_header_extent", NCID, out(offset("extent"))),
Function("ncmpix_inq_recsize", NCID, out(offset("size"))),
Function("ncmpix_inq_put_size", NCID, out(offset("size"))),
Function("ncmpix_inq_get_size", NCID, out(offset("size"))),
'',
Function("ncmpix_inq_dimid", NCID, NAME, out(DIMID)),
Function("ncmpix_inq_dim", NCID, DIMID, out(NAME), out(offset("len"))),
Function("ncmpix_inq_dimname", NCID, DIMID, out(NAME)),
Function("ncmpix_inq_dimlen", NCID, DIMID, out(offset("len"))),
'',
Function("ncmpix_inq_varid", NCID, NAME, out(VARID)),
Function("ncmpix_inq_var", NCID, VARID, out(NAME), out(XTYPE), out(number("ndims")), out(per_axis(index("dimids"))), out(number("natts"))),
Function("ncmpix_inq_varname", NCID, VARID, out(NAME)),
Function("ncmpix_inq_vartype", NCID, VARID, out(XTYPE)),
Function("ncmpix_inq_varndims", NCID, VARID, out(number("ndims"))),
Function("ncmpix_inq_vardimid", NCID, VARID, out(per_axis(index("dimids")))),
Function("ncmpix_inq_varnatts", NCID, VARID, out(number("natts"))),
Function("ncmpix_inq_varoffset", NCID, VARID, out(offset("offset"))),
Function("ncmpix_inq_var_fill", NCID, VARID, out(number("no_fill")), out(values("fill_value"))),
'',
Function("ncmpix_inq_att", NCID, VARID, NAME, out(XTYPE), out(offset("len"))),
Function("ncmpix_inq_attid", NCID, VARID, NAME, out(index("attnum"))),
Function("ncmpix_inq_atttype", NCID, VARID, NAME, out(XTYPE)),
Function("ncmpix_inq_attlen", NCID, VARID, NAME, out(offset("len"))),
Function("ncmpix_inq_attname", NCID, VARID, index("attnum"), out(NAME)),
"",
"""\
/* Queued requests. A count may also be NC_REQ_ALL, NC_PUT_REQ_ALL or NC_GET_REQ_ALL. The buffer of
 * an iput or iget belongs to the request until it is waited for or cancelled. */""",
Function("ncmpix_wait", NCID, number("count"), inout(array(number("requests"))), out(array(number("statuses")))),
Function("ncmpix_wait_all", NCID, number("count"), inout(array(number("requests"))), out(array(number("statuses")))),
Function("ncmpix_cancel", NCID, number("count"), inout(array(number("requests"))), out(array(number("statuses")))),
Function("ncmpix_inq_nreqs", NCID, out(number("nreqs"))),
Function("ncmpix_buffer_attach", NCID, offset("size")),
Function("ncmpix_buffer_detach", NCID),
Function("ncmpix_inq_buffer_size", NCID, out(offset("size"))),
Function("ncmpix_inq_buffer_usage", NCID, out(offset("usage"))),
"",
"""\
#include "pinc/data.h"
#include "pinc/netcdf4.h"
""",
END_C,
'#endif',
]

HEADER = Header("pnetcdf_comm.h", ITEMS)

/* Mistakes, mostly on one rank alone, and pinc's listed differences from PnetCDF. On 3 ranks. */
#include <limits.h>

#include "expect.h"

static int rank, nc, dims[2], values[3];

static void opening(void) {
    FAILS(ncmpix_create(PINC_COMM_WORLD, "no folder/out.nc", 0, PINC_INFO_NULL, &nc), NC_ENOENT);
    SAYS("no folder/out.nc");
    FAILS(ncmpix_create(PINC_COMM_WORLD, rank == 1 ? NULL : "out.nc", 0, PINC_INFO_NULL, &nc),
          rank == 1 ? NC_EBAD_FILE : NC_EINVAL);
    SAYS("the path is null");
    FAILS(ncmpix_open(PINC_COMM_WORLD, "out.nc", 0, PINC_INFO_NULL, NULL), NC_EINVAL);
    FAILS(ncmpix_create((PINC_Comm)&nc, "out.nc", 0, PINC_INFO_NULL, &nc), NC_EINVAL);
    FAILS(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_NETCDF4 | NC_64BIT_DATA, PINC_INFO_NULL, &nc),
          NC_EINVAL_CMODE);
    FAILS(ncmpix_close(0), NC_EBADID);
    FAILS(ncmpix_close(65536), NC_EBADID);

    int format, stale;
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", 0, PINC_INFO_NULL, &stale));
    OK(ncmpix_def_dim(stale, "x", 1 + rank, NULL));
    FAILS(ncmpix_enddef(stale), NC_EMULTIDEFINE);
    SAYS("`x` (length 2)");
    OK(ncmpix_abort(stale));
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    FAILS(ncmpix_inq_format(stale, &format), NC_EBADID);
    OK(ncmpix_inq_format(nc, &format));
    CHECK(format == NC_FORMAT_CDF5);
}

static void defining(void) {
    OK(ncmpix_def_dim(nc, "time", NC_UNLIMITED, &dims[0]));
    OK(ncmpix_def_dim(nc, "x", 3, &dims[1]));
    OK(ncmpix_def_var(nc, "v", NC_SHORT, 2, dims, NULL));
    FAILS(ncmpix_def_var(nc, "w", NC_INT, INT_MAX, dims, NULL), NC_EMAXDIMS);
    FAILS(ncmpix_put_att_double(nc, 0, "a", NC_DOUBLE, LLONG_MAX, &(double){1}), NC_EINVAL);
    FAILS(ncmpix_def_dim(nc, "\033[2J", 1, NULL), NC_EBADNAME);
    SAYS("\\u{1b}[2J");
    OK(ncmpix_put_att_ubyte(nc, NC_GLOBAL, "rank", NC_INT, 1, &(unsigned char){7 + rank}));
    OK(ncmpix_iput_var1_int(nc, 0, AT(0, rank), &(int){10 + rank}, NULL));
    FAILS(ncmpix__enddef(nc, rank == 2 ? -1 : 0, 0, 0, 0), NC_EMULTIDEFINE_FNC_ARGS);
    OK(ncmpix_enddef(nc));
    OK(ncmpix_wait_all(nc, NC_REQ_ALL, NULL, NULL));
    OK(ncmpix_get_att_int(nc, NC_GLOBAL, "rank", values));
    CHECK(values[0] == 7);
}

/* Rank 1 gets its code, and the others succeed. */
#define ALONE(call, code) FAILS(call, rank == 1 ? code : NC_NOERR)
#define BAD(bad, good) (rank == 1 ? (bad) : (good))

static void transferring(void) {
    ALONE(ncmpix_put_var1_int_all(nc, 0, AT(1, BAD(70, rank)), &rank), NC_EINVALCOORDS);
    if (rank == 1)
        SAYS("ncmpix_put_var1_int_all on rank 1: out.nc: `v`: start 70 is outside `x` (length 3)");
    ALONE(ncmpix_put_var1_int_all(nc, BAD(9, 0), AT(1, rank), &rank), NC_ENOTVAR);
    ALONE(ncmpix_put_var1_int_all(nc, 0, AT(1, rank), BAD(NULL, &rank)), NC_ENULLBUF);
    ALONE(ncmpix_put_var1_int_all(nc, 0, AT(BAD(LLONG_MAX, 1), rank), &rank), NC_EINVALCOORDS);
    ALONE(ncmpix_put_vars_int_all(nc, 0, AT(1, rank), AT(BAD(LLONG_MAX, 1), 1), AT(LLONG_MAX, 1),
                                  &rank),
          NC_EEDGE);
    ALONE(
        ncmpix_get_varm_int_all(nc, 0, AT(0, 0), AT(1, 3), NULL, AT(1, BAD(LLONG_MAX, 1)), values),
        NC_EINVAL);
    ALONE(ncmpix_get_vara_int_all(nc, 0, AT(0, 0), BAD(NULL, AT(1, 3)), values), NC_EEDGE);
    ALONE(ncmpix_get_var1_all(nc, 0, AT(0, 0), values, 1, BAD(PINC_CHAR, PINC_INT)), NC_ECHAR);
    ALONE(ncmpix_get_var1_all(nc, 0, AT(0, 0), values, 1, BAD((PINC_Datatype)99, PINC_INT)),
          NC_EUNSPTETYPE);
    ALONE(ncmpix_get_varn_int_all(nc, 0, BAD(-1, 0), NULL, NULL, values), NC_EINVAL);
    ALONE(ncmpix_mget_var_int_all(nc, BAD(1, 0), NULL, NULL), NC_EINVAL);
    ALONE(ncmpix_put_att_int(nc, NC_GLOBAL, BAD("new", "rank"), NC_INT, 1, &rank), NC_ENOTINDEFINE);
    OK(ncmpix_put_vara_int_all(nc, 0, AT(2, rank), AT(1, BAD(0, 1)), &rank));
    CHECK(ncmpix_fill_var_rec(nc, BAD(9, 0), 0) != NC_NOERR);

    PINC_Offset *origin = AT(0, 0), *none = AT(1LL << 40, 0), *whole = AT(1LL << 40, 3);
    OK(ncmpix_put_varn_int_all(nc, 0, 1, &origin, &none, values));
    FAILS(ncmpix_put_varn_all(nc, 0, 1, &origin, &whole, values, 3, PINC_INT), NC_EIOMISMATCH);
    ALONE(ncmpix_copy_att(BAD(-1, nc), NC_GLOBAL, "rank", nc, NC_GLOBAL), NC_EBADID);
    if (rank == 1) OK(ncmpix_sync(nc) | ncmpix_sync_numrecs(nc));

    int ids[] = {12345, 0, 0}, statuses[3];
    OK(ncmpix_iput_var1_int(nc, 0, AT(3, rank), &(int){BAD(99999, 1)}, &ids[1]));
    OK(ncmpix_iget_var1_int(nc, 0, AT(0, rank), values, &ids[2]));
    FAILS(ncmpix_wait_all(nc, 3, ids, statuses), NC_EINVAL_REQUEST);
    CHECK(statuses[0] == NC_EINVAL_REQUEST && statuses[1] == BAD(NC_ERANGE, 0) && statuses[2] == 0);
    CHECK(values[0] == 10 + rank && ids[1] == NC_REQ_NULL);
    FAILS(ncmpix_wait_all(nc, 1, NULL, NULL), NC_EINVAL);
}

static void closing(void) {
    /* These need no other rank. */
    if (rank == 2)
        OK(ncmpix_begin_indep_data(nc) | ncmpix_flush(nc) |
           ncmpix_cancel(nc, NC_REQ_ALL, NULL, NULL));
    if (rank == 2) OK(ncmpix_put_var1_int(nc, 0, AT(5, 2), &rank));
    if (rank < 2) OK(ncmpix_iput_var1_int(nc, 0, AT(5, rank), &rank, NULL));
    if (rank == 1) OK(ncmpix_iget_var1_int(nc, 0, AT(0, 0), values, NULL));
    ALONE(ncmpix_close(nc), NC_EPENDING);

    FAILS(ncmpix_open(PINC_COMM_WORLD, "out.nc", BAD(NC_WRITE, 0), PINC_INFO_NULL, &nc),
          NC_EMULTIDEFINE_FNC_ARGS);
    SAYS("for writing");

    /* Definitions that fail at close take only their own puts with them. */
    OK(ncmpix_open(PINC_COMM_WORLD, "out.nc", NC_WRITE, PINC_INFO_NULL, &nc) | ncmpix_redef(nc));
    OK(ncmpix_def_var(nc, "w", BAD(NC_FLOAT, NC_INT), 0, NULL, NULL));
    OK(ncmpix_iput_var_int(nc, 1, &rank, NULL) |
       ncmpix_iput_var1_int(nc, 0, AT(4, rank), &(int){8}, NULL));
    FAILS(ncmpix_close(nc), NC_EMULTIDEFINE);

    OK(ncmpix_open(PINC_COMM_WORLD, "out.nc", NC_NOWRITE, PINC_INFO_NULL, &nc));
    OK(ncmpix_get_var1_int_all(nc, 0, AT(4, 1), values));
    CHECK(values[0] == 8);
    if (rank == 0) {
        OK(ncmpix_begin_indep_data(nc));
        OK(ncmpix_sync(nc));
        OK(ncmpix_end_indep_data(nc));
    }
    OK(ncmpix_get_vara_int_all(nc, 0, AT(5, 0), AT(1, 3), values));
    CHECK(values[0] == 0 && values[1] == 1 && values[2] == 2);
    FAILS(rank == 1 ? ncmpix_close(nc) : ncmpix_get_var1_int_all(nc, 0, AT(0, 0), values),
          NC_EMULTIDEFINE_FNC_ARGS);
    SAYS("`close`");
    FAILS(ncmpix_close(nc), BAD(NC_EBADID, NC_EMULTIDEFINE_FNC_ARGS));
}

int main(void) {
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank));
    opening();
    defining();
    transferring();
    closing();
    CHECK(!strcmp(ncmpix_strerrno(NC_EEDGE), "NC_EEDGE") && *ncmpix_strerror(12345));
    return pinc_commux_finalize();
}

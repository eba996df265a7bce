/* A put that libpinc refuses on one rank keeps an atomic file from taking the old one's place. */
#include "expect.h"

enum { NONE, START, TYPE, MODE, IPUT, BPUT, LIST, UNWAITED, FILL, STRING, NOTED, WAYS };
static int rank, ranks;

static int checkpoint(int value, int way, const char *background) {
    PINC_Info info;
    int nc, dim, id, is_last = rank == ranks - 1;
    OK(pinc_info_create(&info) || pinc_info_parse(info, "atomic = true; sync_on_close=0; x"));
    OK(pinc_info_set(info, "background", background));
    OK(pinc_info_set(info, "pnetcdf_rules", way == UNWAITED ? "true" : "false"));
    OK(ncmpix_create(PINC_COMM_WORLD, "restart.nc", NC_CLOBBER, info, &nc));
    OK(pinc_info_free(&info));
    OK(ncmpix_def_dim(nc, "x", ranks, &dim) || ncmpix_def_var(nc, "v", NC_INT, 1, &dim, NULL));
    OK(ncmpix_enddef(nc));
    PINC_Offset *own = AT(rank), *bad = is_last ? AT(ranks) : own;
    int code = is_last ? NC_EINVALCOORDS : NC_NOERR;
    OK(ncmpix_put_var1_int_all(nc, 0, own, &value));

    if (way == START) FAILS(ncmpix_put_var1_int_all(nc, 0, bad, &value), code);
    if (way == LIST) FAILS(ncmpix_put_varn_int_all(nc, 0, 1, &bad, NULL, &value), code);
    if (way == TYPE) FAILS(ncmpix_put_var1_text_all(nc, 0, own, "a"), NC_ECHAR);
    if (way == MODE && is_last) FAILS(ncmpix_put_var1_int(nc, 0, own, &value), NC_ENOTINDEP);
    if (way == IPUT) FAILS(ncmpix_iput_var1_int(nc, 0, bad, &value, NULL), code);
    if (way == BPUT && is_last) FAILS(ncmpix_bput_var1_int(nc, 0, own, &value, NULL), NC_ENULLABUF);
    if (way == UNWAITED && is_last) OK(ncmpix_iput_var1_int(nc, 0, own, &value, NULL));
    if (way == FILL) FAILS(ncmpix_fill_var_rec(nc, 0, 0), NC_ENOTRECVAR);
    if (way == STRING) {
        OK(ncmpix_begin_indep_data(nc));
        if (is_last) CHECK(ncmpix_put_vara_string(nc, 0, own, AT(1), (const char *[]){"a"}));
    }
    if (way == NOTED && is_last) OK(pinc_note_failed_write(nc, "the solver has diverged"));
    if (way == NONE) {
        /* Neither a put that is cancelled nor a bad read is a refusal. */
        OK(ncmpix_iput_var1_int(nc, 0, own, &id, &id) || ncmpix_cancel(nc, 1, &id, NULL));
        FAILS(ncmpix_get_var1_int_all(nc, 0, AT(-1), &id), NC_EINVALCOORDS);
    }
    return ncmpix_close(nc);
}

int main(void) {
    int nc, value;
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank) | pinc_comm_size(PINC_COMM_WORLD, &ranks));
    for (int turn = 0; turn < 2; turn++) {
        OK(checkpoint(turn, NONE, turn ? "1M" : "0"));
        for (int way = START; way < WAYS; way++) {
            CHECK(checkpoint(7, way, turn ? "1M" : "0"));
            SAYS(way == NOTED ? "diverged" : "given up");
            OK(ncmpix_open(PINC_COMM_WORLD, "restart.nc", NC_NOWRITE, PINC_INFO_NULL, &nc));
            CHECK(!ncmpix_get_var1_int_all(nc, 0, AT(rank), &value) && value == turn);
            OK(ncmpix_close(nc));
        }
    }
    return 0;
}

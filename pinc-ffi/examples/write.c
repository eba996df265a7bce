/* Each rank writes its own columns of a field, for three time steps. */
#include <pnetcdf_comm.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
    if (status == NC_NOERR) return;
    fprintf(stderr, "%s\n", pinc_commux_last_error());
    exit(1);
}

enum { NY = 4, COLUMNS = 3 };

int main(int argc, char **argv) {
    int rank, ranks, nc, dims[3], temp;
    check(pinc_comm_rank(PINC_COMM_WORLD, &rank));
    check(pinc_comm_size(PINC_COMM_WORLD, &ranks));

    const char *path = argc > 1 ? argv[1] : "out.nc";
    check(ncmpix_create(PINC_COMM_WORLD, path, NC_CLOBBER, PINC_INFO_NULL, &nc));
    check(ncmpix_def_dim(nc, "time", NC_UNLIMITED, &dims[0]));
    check(ncmpix_def_dim(nc, "y", NY, &dims[1]));
    check(ncmpix_def_dim(nc, "x", COLUMNS * ranks, &dims[2]));
    check(ncmpix_def_var(nc, "temp", NC_FLOAT, 3, dims, &temp));
    check(ncmpix_put_att_text(nc, temp, "units", 1, "K"));
    check(ncmpix_enddef(nc));

    for (int step = 0; step < 3; step++) {
        double field[NY * COLUMNS];
        for (int i = 0; i < NY * COLUMNS; i++) field[i] = 100 * step + COLUMNS * rank + i % COLUMNS;
        PINC_Offset start[] = {step, 0, COLUMNS * rank}, count[] = {1, NY, COLUMNS};
        check(ncmpix_put_vara_double_all(nc, temp, start, count, field));
    }
    check(ncmpix_close(nc));
    return 0;
}

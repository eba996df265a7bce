/* Ranks own scattered cells of a mesh, in no order. All variables go out in one collective step. */
#include "check.h"

enum { OWN = 1000, VARS = 4 };

int main(int argc, char **argv) {
    int rank, ranks, nc, dims[2], vars[VARS];
    check(pinc_comm_rank(PINC_COMM_WORLD, &rank));
    check(pinc_comm_size(PINC_COMM_WORLD, &ranks));

    PINC_Offset size = OWN * ranks, cells[OWN];
    for (int i = 0; i < OWN; i++) cells[i] = i * 37 % OWN * ranks + rank;
    PINC_Decomp own;
    check(pinc_decomp_create(1, &size, OWN, cells, NULL, &own));

    const char *path = argc > 1 ? argv[1] : "mesh.nc";
    check(ncmpix_create(PINC_COMM_WORLD, path, NC_CLOBBER, PINC_INFO_NULL, &nc));
    check(ncmpix_def_dim(nc, "time", NC_UNLIMITED, &dims[0]));
    check(ncmpix_def_dim(nc, "cell", size, &dims[1]));
    const char *names[VARS] = {"u", "v", "salt", "temp"};
    for (int v = 0; v < VARS; v++) check(ncmpix_def_var(nc, names[v], NC_FLOAT, 2, dims, &vars[v]));
    check(ncmpix_enddef(nc));

    static double fields[VARS][OWN];
    for (int step = 0; step < 2; step++) {
        for (int v = 0; v < VARS; v++) {
            for (int i = 0; i < OWN; i++) fields[v][i] = step * size + cells[i] + 0.25 * v;
            check(pinc_iput_decomp(nc, vars[v], own, step, fields[v], OWN, PINC_DOUBLE, NULL));
        }
        check(ncmpix_wait_all(nc, NC_REQ_ALL, NULL, NULL));
    }
    check(pinc_decomp_free(&own));
    check(ncmpix_close(nc));
    return 0;
}

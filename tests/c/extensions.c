/* Appends, restarts, decompositions among other axes, and packed values. */
#include <math.h>

#include "expect.h"

typedef struct {
    double depth;
    int id;
} Particle;

static int rank, ranks;

static void groups(void) {
    long long own = rank + 1, before = -1, all[8];
    OK(pinc_comm_exscan(&own, &before, 1, PINC_LONG_LONG, PINC_SUM, PINC_COMM_WORLD));
    OK(pinc_comm_allgather(&own, all, 1, PINC_LONG_LONG, PINC_COMM_WORLD));
    CHECK(before == rank * (rank + 1) / 2 && all[0] == 1 && all[ranks - 1] == ranks);
}

static void particles(int format) {
    int nc, obs, vars[2], ids[32];
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", format, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "obs", NC_UNLIMITED, &obs));
    OK(ncmpix_def_var(nc, "depth", NC_FLOAT, 1, &obs, &vars[0]));
    OK(ncmpix_def_var(nc, "id", NC_INT, 1, &obs, &vars[1]));
    OK(ncmpix_enddef(nc));

    Particle own[8];
    PINC_Offset count = rank + 1, first, len, total = ranks * (ranks + 1) / 2;
    for (int i = 0; i < count; i++) own[i] = (Particle){0.5, rank * (rank + 1) / 2 + i};
    PINC_Datatype types[2];
    OK(pinc_type_create_resized(PINC_DOUBLE, 0, sizeof(Particle), &types[0]));
    OK(pinc_type_create_resized(PINC_INT, 0, sizeof(Particle), &types[1]));
    void *columns[] = {&own->depth, &own->id};
    OK(pinc_append_all(nc, obs, count, 2, vars, columns, AT(count, count), types, &first, &len));
    CHECK(first == own->id && len == total);
    /* Rank 0 has too few values, and so adds none. */
    int status = pinc_append_all(nc, obs, count + !rank, 2, vars, columns, AT(count, count), types, NULL, &len);
    CHECK(status == (rank ? NC_NOERR : NC_EIOMISMATCH) && len == 2 * total - 1);
    OK(ncmpix_get_var_int_all(nc, vars[1], ids));
    for (int i = 0; i < len; i++) CHECK(ids[i] == (i < total ? i : i - total + 1));

    FAILS(pinc_truncate_records(nc, rank ? 1 : -1), NC_EINVAL);
    FAILS(pinc_truncate_records(nc, 99), NC_EINVALCOORDS);
    OK(pinc_truncate_records(nc, 1));
    OK(pinc_next_records(nc, obs, 2, &first, &len));
    CHECK(first == 1 + 2 * rank && len == 1 + 2 * ranks);
    OK(pinc_type_free(&types[0]) || pinc_type_free(&types[1]) || ncmpix_close(nc));
}

static void levels_and_packing(void) {
    int nc, dims[3], var, request, found;
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "time", NC_UNLIMITED, &dims[0]));
    OK(ncmpix_def_dim(nc, "cell", 2 * ranks, &dims[1]));
    OK(ncmpix_def_dim(nc, "level", 3, &dims[2]));
    OK(ncmpix_def_var(nc, "salt", NC_SHORT, 3, dims, &var));
    OK(ncmpix_put_att_double(nc, var, "scale_factor", NC_DOUBLE, 1, (double[]){0.5}));
    OK(ncmpix_enddef(nc));

    PINC_Packing packing;
    PINC_Decomp cells;
    OK(pinc_packing_create(nc, var, 1, &packing));
    OK(pinc_decomp_create(1, AT(2 * ranks), 2, AT(ranks + rank, rank), NULL, &cells));
    double salt[4] = {1, 2.4, NAN, 4}, missing = -1;
    short stored[4], back[2];
    OK(pinc_packing_pack(packing, 4, salt, PINC_DOUBLE, NULL, stored));
    OK(pinc_put_decomp_vars_all(nc, var, cells, AT(1, 0, 0), AT(1, PINC_DECOMPOSED, 2), AT(1, 0, 2), stored, 4, PINC_SHORT));
    OK(ncmpix_get_vars_short_all(nc, var, AT(1, ranks + rank, 0), AT(1, 1, 2), AT(1, 1, 2), back));
    CHECK(back[0] == 2 && back[1] == 5);
    OK(pinc_iget_decomp_vars(nc, var, cells, AT(1, 0, 0), AT(1, PINC_DECOMPOSED, 1), NULL, back, 2, PINC_SHORT, &request));
    OK(ncmpix_wait_all(nc, 1, &request, NULL));
    unsigned char mask[2] = {0};
    OK(pinc_packing_mask(packing, 2, back, mask, &found));
    OK(pinc_packing_unpack(packing, 2, back, mask, salt, PINC_DOUBLE, &missing));
    CHECK(found && salt[0] == 1 && salt[1] == missing);

    FAILS(pinc_get_decomp_vars_all(nc, var, cells, AT(0, 0, 0), AT(1, 2, 1), NULL, back, 2, PINC_SHORT), NC_EINVAL);
    FAILS(pinc_get_decomp_vars_all(nc, var, cells, AT(0, 0, 3), AT(1, PINC_DECOMPOSED, 1), NULL, back, 2, PINC_SHORT), NC_EINVALCOORDS);
    FAILS(pinc_packing_pack(packing, 1, (double[]){1e9}, PINC_DOUBLE, NULL, stored), NC_ERANGE);
    OK(pinc_packing_free(&packing) || pinc_decomp_free(&cells) || ncmpix_close(nc));
}

int main(void) {
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank) || pinc_comm_size(PINC_COMM_WORLD, &ranks));
    groups();
    particles(NC_64BIT_DATA);
    particles(NC_NETCDF4);
    levels_and_packing();
    return 0;
}

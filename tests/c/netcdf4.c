/* netCDF-4 from C: encodings, groups and strings, on any number of ranks. */
#include "expect.h"

enum { NX = 100 };

int main(void) {
    int rank, ranks, nc, dims[2], var, names, n[3];
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank)), OK(pinc_comm_size(PINC_COMM_WORLD, &ranks));
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_var(nc, "v", NC_INT, 0, NULL, &var));
    FAILS(ncmpix_def_var_deflate(nc, var, 1, 1, 1), NC_ENOTNC4), OK(ncmpix_close(nc));

    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_NETCDF4, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "rank", NC_UNLIMITED, &dims[0])), OK(ncmpix_def_dim(nc, "x", NX, &dims[1]));
    OK(ncmpix_def_var(nc, "ocean/salt", NC_FLOAT, 2, dims, &var));
    OK(ncmpix_def_var_chunking(nc, var, NC_CHUNKED, AT(2, 30)));
    FAILS(ncmpix_def_var_deflate(nc, var, 1, 1, 10), NC_EINVAL);
    OK(ncmpix_def_var_deflate(nc, var, 1, 1, 3)), OK(ncmpix_def_var_fletcher32(nc, var, 1));
    OK(ncmpix_def_var_quantize(nc, var, NC_QUANTIZE_BITROUND, 12));
    OK(ncmpix_def_var(nc, "names", NC_STRING, 1, dims, &names));
    OK(ncmpix_put_att_string(nc, NC_GLOBAL, "authors", 2, (const char *[]){"one", ""}));
    OK(ncmpix_enddef(nc));

    double row[NX];
    for (int x = 0; x < NX; x++) row[x] = NX * rank + x;
    OK(ncmpix_put_vara_double_all(nc, var, AT(rank, 0), AT(1, NX), row));
    const char *name = rank % 2 ? "odd" : "even";
    OK(ncmpix_put_vara_string_all(nc, names, AT(rank), AT(1), &name));
    OK(ncmpix_close(nc));

    PINC_Offset chunks[2];
    char *strings[2];
    OK(ncmpix_open(PINC_COMM_WORLD, "out.nc", NC_NOWRITE, PINC_INFO_NULL, &nc));
    OK(ncmpix_inq_format(nc, n)), CHECK(n[0] == NC_FORMAT_NETCDF4);
    OK(ncmpix_inq_varid(nc, "ocean/salt", &var)), OK(ncmpix_inq_varid(nc, "names", &names));
    OK(ncmpix_inq_var_chunking(nc, var, n, chunks)), CHECK(chunks[0] == 2 && chunks[1] == 30);
    OK(ncmpix_inq_var_deflate(nc, var, n, n + 1, n + 2)), CHECK(n[0] && n[1] && n[2] == 3);
    OK(ncmpix_inq_var_quantize(nc, var, n, n + 1)), CHECK(n[0] == NC_QUANTIZE_BITROUND && n[1] == 12);
    OK(ncmpix_get_vars_int_all(nc, var, AT(ranks - 1, 1), AT(1, 3), AT(1, 40), n));
    CHECK(n[2] == NX * (ranks - 1) + 81);
    OK(ncmpix_get_vara_string_all(nc, names, AT(rank), AT(1), strings));
    CHECK(!strcmp(strings[0], name)), OK(ncmpix_free_string(1, strings));
    OK(ncmpix_get_att_string(nc, NC_GLOBAL, "authors", strings));
    CHECK(!strcmp(strings[0], "one") && !*strings[1]), OK(ncmpix_free_string(2, strings));
    CHECK(ncmpix_get_var_int_all(nc, names, n) != NC_NOERR);
    return ncmpix_close(nc);
}

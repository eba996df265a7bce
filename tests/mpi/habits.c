/* What programs have come to rely on in PnetCDF, on one rank. It passes on PnetCDF too. */
#define _POSIX_C_SOURCE 200809L
#include <unistd.h>

#include "expect.h"

enum { LEN = 3000 };
static int nc;

/* float a(x), float b(x) and short c(x), still in define mode */
static void define(MPI_Info info) {
    int x, var;
    OK(ncmpi_create(MPI_COMM_WORLD, "out.nc", NC_CLOBBER, info, &nc));
    OK(ncmpi_def_dim(nc, "x", LEN, &x));
    OK(ncmpi_def_var(nc, "a", NC_FLOAT, 1, &x, &var)), OK(ncmpi_def_var(nc, "b", NC_FLOAT, 1, &x, &var));
    OK(ncmpi_def_var(nc, "c", NC_SHORT, 1, &x, &var));
}

static float last_of(int var) {
    float value;
    return OK(ncmpi_get_var1_float_all(nc, var, AT(LEN - 1), &value)), value;
}

/* Values that are converted or scattered are taken when the request is posted. */
static void buffers_are_used_again(void) {
    static double wide[LEN];
    static float spread[2 * LEN];
    int request, status;
    define(MPI_INFO_NULL), OK(ncmpi_enddef(nc));
    wide[LEN - 1] = 1, OK(ncmpi_iput_var_double(nc, 0, wide, NULL));
    wide[LEN - 1] = 2, OK(ncmpi_iput_var_double(nc, 2, wide, NULL));
    spread[2 * LEN - 2] = 3, OK(ncmpi_iput_varm_float(nc, 1, AT(0), AT(LEN), NULL, AT(2), spread, NULL));
    wide[LEN - 1] = spread[2 * LEN - 2] = -1;
    OK(ncmpi_wait_all(nc, NC_REQ_ALL, NULL, NULL));
    CHECK(last_of(0) == 1 && last_of(2) == 2 && last_of(1) == 3);

    wide[0] = 1e9, wide[LEN - 1] = 4;
    FAILS(ncmpi_iput_var_double(nc, 2, wide, &request), NC_ERANGE);
    OK(ncmpi_wait_all(nc, 1, &request, &status)), OK(status);
    CHECK(last_of(2) == 4), OK(ncmpi_inq_nreqs(nc, NULL)), OK(ncmpi_close(nc));
}

static void ids_are_lost(void) {
    int requests[2] = {NC_REQ_NULL, NC_REQ_NULL}, statuses[2], left;
    OK(ncmpi_open(MPI_COMM_WORLD, "out.nc", NC_WRITE, MPI_INFO_NULL, &nc));
    for (int var = 1; var < 3; var++)
        OK(ncmpi_iput_var1_int(nc, var, AT(LEN - 1), (int[]){1, 2} + var - 1, requests));
    OK(ncmpi_wait_all(nc, 2, requests, statuses)), OK(statuses[0]), OK(statuses[1]);
    CHECK(!ncmpi_inq_nreqs(nc, &left) && left == 0 && last_of(1) == 1 && last_of(2) == 2);
    OK(ncmpi_close(nc));
}

static void a_fill_value_of_another_type_is_copied(void) {
    nc_type type;
    define(MPI_INFO_NULL);
    OK(ncmpi_put_att_float(nc, 0, "_FillValue", NC_FLOAT, 1, &(float){1e20f}));
    OK(ncmpi_copy_att(nc, 0, "_FillValue", nc, 2)), OK(ncmpi_enddef(nc));
    CHECK(!ncmpi_inq_atttype(nc, 2, "_FillValue", &type) && type == NC_FLOAT), OK(ncmpi_close(nc));
}

static void a_hard_link_keeps_the_old_file(void) {
    int first = nc;
    CHECK(!link("out.nc", "archive.nc"));
    define(MPI_INFO_NULL), CHECK(nc == first), OK(ncmpi_close(nc));
    OK(ncmpi_open(MPI_COMM_WORLD, "archive.nc", NC_NOWRITE, MPI_INFO_NULL, &nc));
    CHECK(last_of(0) == 1), OK(ncmpi_close(nc)), CHECK(!unlink("archive.nc"));
}

static void damage_has_its_own_codes(void) {
    const int faults[][2] = {{12, NC_EMAXDIMS}, {56, NC_EBADDIM}, {64, NC_EMAXATTS}, {68, NC_EBADTYPE}};
    for (int i = 0; i < 4; i++) {
        define(MPI_INFO_NULL), OK(ncmpi_close(nc));
        FILE *file = fopen("out.nc", "r+b");
        fseek(file, faults[i][0], SEEK_SET), fputs("\xff\xff\xff\xff", file), fclose(file);
        FAILS(ncmpi_open(MPI_COMM_WORLD, "out.nc", NC_NOWRITE, MPI_INFO_NULL, &nc), faults[i][1]);
    }
}

static void hints_in_force(void) {
    MPI_Info info;
    MPI_Offset bytes;
    char value[64];
    int found;
    MPI_Info_create(&info), MPI_Info_set(info, "nc_var_align_size", "2000");
    setenv("PNETCDF_HINTS", "nc_header_align_size=3001\n", 1);
    define(info), MPI_Info_free(&info), unsetenv("PNETCDF_HINTS");
    CHECK(!ncmpi_inq_header_extent(nc, &bytes) && bytes == 0), OK(ncmpi_enddef(nc));
    CHECK(!ncmpi_inq_varoffset(nc, 0, &bytes) && bytes == 3004);
    OK(ncmpi_inq_file_info(nc, &info)), OK(ncmpi_close(nc));
    MPI_Info_get(info, "nc_var_align_size", sizeof value - 1, value, &found);
    CHECK(found && !strcmp(value, "3004")), MPI_Info_free(&info);
}

int main(void) {
    start_job(MPI_THREAD_SINGLE);
    buffers_are_used_again(), ids_are_lost(), a_hard_link_keeps_the_old_file();
    a_fill_value_of_another_type_is_copied(), damage_has_its_own_codes(), hints_in_force();
    return MPI_Finalize();
}

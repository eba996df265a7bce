/* Reads the last step of write.c's file, by rows now and on any number of ranks, and appends the
 * next. The array in memory has a border of ghost cells. */
#include "check.h"

int main(int argc, char **argv) {
    int rank, ranks, nc, temp, dims[3];
    PINC_Offset shape[3];
    check(pinc_comm_rank(PINC_COMM_WORLD, &rank));
    check(pinc_comm_size(PINC_COMM_WORLD, &ranks));

    const char *path = argc > 1 ? argv[1] : "out.nc";
    check(ncmpix_open(PINC_COMM_WORLD, path, NC_WRITE, PINC_INFO_NULL, &nc));
    check(ncmpix_inq_varid(nc, "temp", &temp));
    check(ncmpix_inq_vardimid(nc, temp, dims));
    for (int d = 0; d < 3; d++) check(ncmpix_inq_dimlen(nc, dims[d], &shape[d]));

    int first = shape[1] * rank / ranks, rows = shape[1] * (rank + 1) / ranks - first;
    int whole[] = {rows + 2, shape[2] + 2}, own[] = {rows, shape[2]}, corner[] = {1, 1};
    PINC_Datatype interior;
    check(pinc_type_create_subarray(2, whole, own, corner, PINC_ORDER_C, PINC_DOUBLE, &interior));
    double *field = calloc(whole[0] * whole[1], sizeof *field);

    PINC_Offset start[] = {shape[0] - 1, first, 0}, count[] = {1, rows, shape[2]};
    check(ncmpix_get_vara_all(nc, temp, start, count, field, 1, interior));
    for (int i = 0; i < whole[0] * whole[1]; i++) field[i] += 100;
    start[0]++;
    check(ncmpix_put_vara_all(nc, temp, start, count, field, 1, interior));

    free(field);
    check(pinc_type_free(&interior));
    check(ncmpix_close(nc));
    return 0;
}

/* Groups, hints, datatypes and decompositions, and files in several threads. On 3 ranks. */
#include <pthread.h>

#include "expect.h"

static int rank;

/* A file with `int v(time, x)`, in data mode. */
static int series(PINC_Comm comm, const char *path, PINC_Info info, int width) {
    int nc, dims[2];
    OK(ncmpix_create(comm, path, NC_CLOBBER, info, &nc));
    OK(ncmpix_def_dim(nc, "time", NC_UNLIMITED, &dims[0]));
    OK(ncmpix_def_dim(nc, "x", width, &dims[1]));
    OK(ncmpix_def_var(nc, "v", NC_INT, 2, dims, NULL));
    OK(ncmpix_enddef(nc));
    return nc;
}

static void groups(void) {
    PINC_Comm pair, stale;
    const char *backend;
    int size, own;
    OK(pinc_comm_backend(PINC_COMM_WORLD, &backend));
    CHECK(!strcmp(backend, "shm") && !strcmp(ncmpix_comm_backend(), "commux"));
    OK(pinc_comm_size(PINC_COMM_SELF, &size));
    CHECK(size == 1);

    OK(pinc_comm_split(PINC_COMM_WORLD, rank == 1 ? PINC_UNDEFINED : 7, -rank, &pair));
    CHECK((pair == PINC_COMM_NONE) == (rank == 1));
    if (rank == 1) {
        FAILS(pinc_comm_barrier(pair), NC_EINVAL);
        return;
    }
    OK(pinc_comm_rank(pair, &own));
    CHECK(own == (rank == 0));
    double sums[] = {rank, 0.5};
    short most = (short)-rank, found;
    OK(pinc_comm_allreduce(NULL, sums, 2, PINC_DOUBLE, PINC_SUM, pair));
    OK(pinc_comm_allreduce(&most, &found, 1, PINC_SHORT, PINC_MAX, pair));
    OK(pinc_comm_bcast(&most, 1, PINC_SHORT, 0, pair));
    CHECK(sums[0] == 2 && sums[1] == 1 && found == 0 && most == -2);

    int nc = series(pair, "pair.nc", PINC_INFO_NULL, 2), values[2];
    stale = pair;
    OK(pinc_comm_free(&pair));
    CHECK(pair == PINC_COMM_NONE);
    FAILS(pinc_comm_size(stale, &size), NC_EINVAL);
    OK(ncmpix_put_var1_int_all(nc, 0, AT(0, own), &rank));
    OK(ncmpix_get_var_int_all(nc, 0, values));
    CHECK(values[0] == 2 && values[1] == 0);
    OK(ncmpix_close(nc));
}

static void hints(void) {
    PINC_Info info, used;
    char text[PINC_MAX_INFO_KEY + 1];
    int flag, count;
    OK(pinc_info_create(&info));
    OK(pinc_info_set(info, "cb_nodes", "1"));
    OK(pinc_info_set(info, "cb_nodes", "3"));
    OK(pinc_info_set(info, "striping_unit", "nonsense"));
    OK(pinc_info_set(info, "nc_var_align_size", "65536"));
    OK(pinc_info_set(info, "strict", "maybe"));
    OK(pinc_info_get_nkeys(info, &count));
    OK(pinc_info_get_nthkey(info, 3, text));
    CHECK(count == 4 && !strcmp(text, "strict"));
    FAILS(ncmpix_create(PINC_COMM_WORLD, "hints.nc", 0, info, &count), NC_EINVAL);
    SAYS("strict is `maybe`");
    OK(pinc_info_dup(info, &used));
    OK(pinc_info_delete(info, "strict"));
    OK(pinc_info_get(used, "strict", 3, text, &flag));
    CHECK(flag && !strcmp(text, "may"));
    OK(pinc_info_free(&used));
    FAILS(pinc_type_size((PINC_Datatype)info, &count), NC_EUNSPTETYPE);

    int nc = series(PINC_COMM_WORLD, "hints.nc", info, 1);
    PINC_Offset offset;
    OK(pinc_info_free(&info));
    OK(ncmpix_inq_varoffset(nc, 0, &offset));
    OK(ncmpix_inq_file_info(nc, &used));
    OK(pinc_info_get(used, "aggregators", 9, text, &flag));
    CHECK(offset == 65536 && flag && !strcmp(text, "3"));
    OK(pinc_info_free(&used));
    OK(ncmpix_close(nc));
}

static void layouts(void) {
    int nc = series(PINC_COMM_WORLD, "layouts.nc", PINC_INFO_NULL, 4), request;
    int numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, row[4];
    PINC_Datatype pair, backwards, nested;
    OK(pinc_type_contiguous(2, PINC_INT, &pair));
    OK(pinc_type_vector(2, 1, -2, pair, &backwards));
    OK(pinc_type_indexed(1, (int[]){1}, (int[]){1}, backwards, &nested));
    FAILS(
        pinc_type_create_subarray(1, (int[]){2}, (int[]){2}, (int[]){1}, PINC_ORDER_C, pair, &pair),
        NC_EINVAL);
    OK(ncmpix_iput_vara(nc, 0, AT(2 * rank, 0), AT(1, 4), numbers, 1, nested, &request));
    OK(pinc_type_free(&pair) | pinc_type_free(&backwards) | pinc_type_free(&nested));
    OK(ncmpix_wait_all(nc, 1, &request, NULL));
    OK(ncmpix_get_vara_int_all(nc, 0, AT(4, 0), AT(1, 4), row));
    CHECK(!memcmp(row, (int[]){6, 7, 2, 3}, sizeof row));
    OK(ncmpix_get_vars_int_all(nc, 0, AT(0, 1), AT(3, 1), AT(2, 1), row));
    CHECK(row[0] == 7 && row[1] == 7 && row[2] == 7);

    /* Slabs over several records, empty ones, and ones that overlap. */
    PINC_Offset *starts[] = {AT(6, 2), AT(0, 0), AT(5, 2), AT(7, 3)},
                *counts[] = {AT(2, 2), AT(0, 1), AT(1, 1), AT(1, 1)};
    OK(ncmpix_put_varn_int_all(nc, 0, 4, starts, counts, numbers + 1));
    OK(ncmpix_get_vara_int_all(nc, 0, AT(6, 2), AT(2, 2), row));
    CHECK(!memcmp(row, (int[]){1, 2, 3, 6}, sizeof row));

    PINC_Decomp cells;
    FAILS(pinc_decomp_create(1, AT(4), 1, AT(3), AT(2), &cells), NC_EINVALCOORDS);
    OK(pinc_decomp_create(1, AT(4), 2, AT(2, 0), AT(2, 1), &cells));
    OK(pinc_put_decomp_all(nc, 0, cells, 1, numbers + 9, 3, PINC_INT));
    OK(pinc_iget_decomp(nc, 0, cells, 4, row, -1, PINC_INT, NULL));
    OK(ncmpix_wait_all(nc, NC_REQ_ALL, NULL, NULL));
    CHECK(row[0] == 2 && row[1] == 3 && row[2] == 6);
    OK(pinc_get_decomp_all(nc, 0, cells, 1, row, 0, PINC_DATATYPE_NULL));
    CHECK(row[0] == 9 && row[2] == 11);
    FAILS(pinc_get_decomp_all(nc, 0, cells, 8, row, 3, PINC_INT), NC_EINVALCOORDS);
    FAILS(pinc_get_decomp_all(nc, 0, cells, PINC_NO_RECORD, row, 3, PINC_INT), NC_EIOMISMATCH);
    OK(pinc_decomp_free(&cells));
    OK(ncmpix_close(nc));
}

static PINC_Comm copies[3];

static void *work(void *argument) {
    int index = (int)((PINC_Comm *)argument - copies), values[3];
    char path[32];
    sprintf(path, "thread%d.nc", index);
    int nc = series(copies[index], path, PINC_INFO_NULL, 3);
    for (int step = 0; step < 20; step++) {
        OK(ncmpix_put_var1_int_all(nc, 0, AT(step, rank), &(int){100 * index + step + rank}));
        OK(ncmpix_get_vara_int_all(nc, 0, AT(step, 0), AT(1, 3), values));
        CHECK(values[0] == 100 * index + step && values[2] == values[0] + 2);
    }
    OK(ncmpix_close(nc));
    OK(pinc_comm_free(&copies[index]));
    return NULL;
}

int main(void) {
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank));
    groups();
    hints();
    layouts();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) OK(pinc_comm_dup(PINC_COMM_WORLD, &copies[i]));
    for (int i = 0; i < 3; i++) OK(pthread_create(&threads[i], NULL, work, &copies[i]));
    for (int i = 0; i < 3; i++) OK(pthread_join(threads[i], NULL));
    return pinc_commux_finalize();
}

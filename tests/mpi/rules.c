/* PnetCDF's defaults, hints, datatypes and safe mode, on 2 ranks. It passes on PnetCDF too. */
#define _POSIX_C_SOURCE 200809L
#include <sys/stat.h>
#include <unistd.h>

#include "expect.h"

static int nc, dims[2], values[] = {1, 2, 3, 4, 5, 6, 7, 8};

/* int v(x = 4) and char text(x) */
static void define(const char *path, MPI_Info info) {
    OK(ncmpi_create(MPI_COMM_WORLD, path, NC_CLOBBER, info, &nc));
    OK(ncmpi_def_dim(nc, "x", 4, dims));
    OK(ncmpi_def_var(nc, "v", NC_INT, 1, dims, &(int){0}));
    OK(ncmpi_def_var(nc, "text", NC_CHAR, 1, dims, &(int){0}));
    OK(ncmpi_enddef(nc));
}

static MPI_Offset offset(void) {
    MPI_Offset bytes;
    return OK(ncmpi_inq_varoffset(nc, 0, &bytes)), bytes;
}

static void reopen(int mode) {
    OK(ncmpi_open(MPI_COMM_WORLD, "ufs:out.nc", mode, MPI_INFO_NULL, &nc));
}

static void defaults(void) {
    char path[32], long_text[600] = "";
    int format, got[4];
    struct stat before, after;
    define("ufs:out.nc", MPI_INFO_NULL);
    CHECK(!ncmpi_inq_format(nc, &format) && format == NC_FORMAT_CLASSIC && offset() == 512);
    CHECK(!ncmpi_inq_path(nc, NULL, path) && !strcmp(path, "ufs:out.nc"));
    CHECK(!strncmp(ncmpi_inq_libvers(), PNETCDF_VERSION " of ", sizeof PNETCDF_VERSION + 3));
    OK(ncmpi_put_var_int_all(nc, 0, values));

    /* Data moves within the same file. */
    CHECK(!stat("out.nc", &before));
    OK(ncmpi_redef(nc)), OK(ncmpi_put_att_text(nc, NC_GLOBAL, "a", 600, long_text));
    OK(ncmpi_enddef(nc));
    CHECK(offset() == 1024 && !stat("out.nc", &after) && before.st_ino == after.st_ino);

    OK(ncmpi_iput_var_int(nc, 0, values + 4, &(int){0}));
    FAILS(ncmpi_close(nc), NC_EPENDING);

    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!truncate("out.nc", 1024 + 8));
    MPI_Barrier(MPI_COMM_WORLD);
    reopen(NC_NOWRITE);
    memset(got, 0xff, sizeof got);
    OK(ncmpi_get_var_int_all(nc, 0, got)), OK(ncmpi_close(nc));
    CHECK(got[0] == 1 && got[1] == 2);
#ifdef PINC_MPI_VERSION /* PnetCDF has zeros only in some kinds of read. */
    CHECK(got[2] == 0 && got[3] == 0);
#endif

    CHECK(!ncmpi_inq_file_format("ufs:out.nc", &format) && format == NC_FORMAT_CLASSIC);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) CHECK(!ncmpi_delete("ufs:out.nc", MPI_INFO_NULL) && access("out.nc", F_OK));
}

static void has_hint(MPI_Info info, const char *key, const char *wanted) {
    char value[64];
    int found;
    MPI_Info_get(info, key, sizeof value - 1, value, &found);
    expect(found && !strcmp(value, wanted), key, found ? value : "is missing", __FILE__, __LINE__);
}

static void hints(void) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "nc_var_align_size", "300"), MPI_Info_set(info, "cb_nodes", "1");
    MPI_Info_set(info, "mine", "kept");
    define("out.nc", info);
    CHECK(offset() == 300), OK(ncmpi_close(nc));

    setenv("PNETCDF_HINTS", "nc_var_align_size=200; cb_buffer_size=65536", 1);
    define("out.nc", info);
    unsetenv("PNETCDF_HINTS"), MPI_Info_free(&info);
    CHECK(offset() == 200), OK(ncmpi_inq_file_info(nc, &info)), OK(ncmpi_close(nc));
    has_hint(info, "nc_var_align_size", "200"), has_hint(info, "cb_buffer_size", "65536");
    has_hint(info, "cb_nodes", "1");
    if (PNETCDF_VERSION_MINOR >= 15) has_hint(info, "mine", "kept");

    /* What comes back can be given again. */
    define("out.nc", info);
    CHECK(offset() == 200), OK(ncmpi_close(nc));

    /* And be changed. */
    MPI_Info_set(info, "cb_buffer_size", "131072");
    define("out.nc", info), MPI_Info_free(&info);
    OK(ncmpi_inq_file_info(nc, &info)), OK(ncmpi_close(nc));
    has_hint(info, "cb_buffer_size", "131072"), MPI_Info_free(&info);
}

static void datatypes(void) {
    MPI_Datatype mixed, whole;
    char text[5] = "";
    int got[4];
    MPI_Type_create_struct(2, (int[]){2, 2}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed);
    MPI_Type_contiguous(4, MPI_INT, &whole);
    MPI_Type_commit(&mixed), MPI_Type_commit(&whole);
    define("out.nc", MPI_INFO_NULL);
    FAILS(ncmpi_put_var_all(nc, 0, values, 1, mixed), NC_EMULTITYPES);
    FAILS(ncmpi_put_var_all(nc, 0, values, 4, MPI_LONG_DOUBLE), NC_EUNSPTETYPE);
    FAILS(ncmpi_put_var_all(nc, 0, values, 4, MPI_BYTE), NC_EBADTYPE);
    FAILS(ncmpi_put_var_all(nc, 0, values, -1, whole), NC_EINVAL);
    FAILS(ncmpi_put_var_all(nc, 0, values, 2, whole), NC_EIOMISMATCH);

    OK(ncmpi_put_var_all(nc, 0, values, 4, MPI_INTEGER));
    OK(ncmpi_get_var_all(nc, 0, got, 77, MPI_DATATYPE_NULL));
    CHECK(!memcmp(got, values, sizeof got));
    OK(ncmpi_put_var_all(nc, 1, "pinc", 4, MPI_BYTE));
    OK(ncmpi_get_var_all(nc, 1, text, -1, MPI_UNSIGNED_CHAR));
    CHECK(!strcmp(text, "pinc")), OK(ncmpi_close(nc));
    MPI_Type_free(&mixed), MPI_Type_free(&whole);
}

#define DIFFERS(call, what) FAILS(ncmpi_##call, NC_EMULTIDEFINE_##what)

static void safe_definitions(void) {
    const char *own = rank ? "a" : "b";
    int id, others[] = {0, 1 + rank};
    DIFFERS(def_dim(nc, own, 2, &id), DIM_NAME), DIFFERS(def_dim(nc, "a", 2 + rank, &id), DIM_SIZE);
    OK(ncmpi_def_dim(nc, "t", NC_UNLIMITED, &dims[0])), OK(ncmpi_def_dim(nc, "x", 2, &dims[1]));
    OK(ncmpi_def_dim(nc, "y", 2, &id));
    DIFFERS(def_var(nc, own, NC_INT, 2, dims, &id), VAR_NAME);
    DIFFERS(def_var(nc, "v", NC_INT + rank, 2, dims, &id), VAR_TYPE);
    DIFFERS(def_var(nc, "v", NC_INT, 1 + rank, dims, &id), VAR_NDIMS);
    DIFFERS(def_var(nc, "v", NC_INT, 2, others, &id), VAR_DIMIDS);
    OK(ncmpi_def_var(nc, "v", NC_INT, 2, dims, &id));
    OK(ncmpi_def_var(nc, "w", NC_INT, 2, dims, &id));
    DIFFERS(rename_dim(nc, 1, own), DIM_NAME), DIFFERS(rename_dim(nc, rank, "c"), FNC_ARGS);
    DIFFERS(rename_var(nc, 1, own), VAR_NAME), DIFFERS(rename_var(nc, rank, "c"), FNC_ARGS);

    DIFFERS(put_att_int(nc, 0, own, NC_INT, 1, dims), ATTR_NAME);
    DIFFERS(put_att_int(nc, rank, "a", NC_INT, 1, dims), FNC_ARGS);
    DIFFERS(put_att_int(nc, 0, "a", NC_INT + rank, 1, dims), ATTR_TYPE);
    DIFFERS(put_att_int(nc, 0, "a", NC_INT, 1 + rank, dims), ATTR_LEN);
    DIFFERS(put_att(nc, 0, "a", NC_INT, 2, others), ATTR_VAL);
    DIFFERS(put_att_text(nc, 0, "a", 1, own), ATTR_VAL);
    OK(ncmpi_put_att_text(nc, 0, "a", 1, "x")), OK(ncmpi_put_att_text(nc, 0, "b", 1, "x"));
    DIFFERS(rename_att(nc, 0, own, "c"), ATTR_NAME), DIFFERS(del_att(nc, 0, own), ATTR_NAME);
    DIFFERS(copy_att(nc, 0, own, nc, NC_GLOBAL), ATTR_NAME);

    DIFFERS(set_fill(nc, rank ? NC_FILL : NC_NOFILL, NULL), FILL_MODE);
    DIFFERS(def_var_fill(nc, 0, rank, NULL), FNC_ARGS);
    DIFFERS(def_var_fill(nc, 0, 0, &rank), VAR_FILL_VALUE);
    OK(ncmpi_set_fill(nc, NC_FILL, NULL));
    DIFFERS(_enddef(nc, rank, 0, 0, 0), FNC_ARGS), OK(ncmpi_enddef(nc));
}

static void safe_mode(void) {
    setenv("PNETCDF_SAFE_MODE", "1", 1);
    DIFFERS(create(MPI_COMM_WORLD, "out.nc", rank ? NC_64BIT_DATA : 0, MPI_INFO_NULL, &nc), CMODE);
    OK(ncmpi_close(nc));
    DIFFERS(open(MPI_COMM_WORLD, "out.nc", rank, MPI_INFO_NULL, &nc), OMODE), OK(ncmpi_close(nc));

    OK(ncmpi_create(MPI_COMM_WORLD, "out.nc", NC_CLOBBER, MPI_INFO_NULL, &nc));
    safe_definitions();
    DIFFERS(fill_var_rec(nc, 0, rank), FNC_ARGS);
    FAILS(ncmpi_put_var1_int_all(nc, 0, AT(0, 9 * rank), values), NC_EINVALCOORDS);
    FAILS(ncmpi_put_var1_double_all(nc, 0, AT(0, rank), &(double){1e30 * rank}),
          rank ? NC_ERANGE : NC_NOERR);
    OK(ncmpi_close(nc));
}

int main(void) {
    start_job(MPI_THREAD_SINGLE);
    CHECK(ranks == 2);
    defaults(), hints(), datatypes(), safe_mode();
    return MPI_Finalize();
}

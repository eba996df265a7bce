/* What models do around their calls, on 2 ranks or more. It passes on PnetCDF too. */
#include "expect.h"

enum { EDGE = 6, HALO = 1, WIDE = EDGE + 2 * HALO, FILES = 3 };

typedef struct {
    int nc, rank, ranks;
} Output;

/* float v(time, y = EDGE, x = EDGE * ranks) of the ranks with this color, last rank first. */
static Output create(int color, const char *name) {
    Output it;
    MPI_Comm comm;
    char path[32];
    int dims[3];
    MPI_Comm_split(MPI_COMM_WORLD, color, -rank, &comm);
    MPI_Comm_rank(comm, &it.rank), MPI_Comm_size(comm, &it.ranks);
    sprintf(path, "%s%d.nc", name, color);
    OK(ncmpi_create(comm, path, NC_64BIT_OFFSET, MPI_INFO_NULL, &it.nc));
    MPI_Comm_free(&comm);
    OK(ncmpi_def_dim(it.nc, "time", NC_UNLIMITED, &dims[0]));
    OK(ncmpi_def_dim(it.nc, "y", EDGE, &dims[1]));
    OK(ncmpi_def_dim(it.nc, "x", EDGE * it.ranks, &dims[2]));
    OK(ncmpi_def_var(it.nc, "v", NC_FLOAT, 3, dims, dims)), OK(ncmpi_enddef(it.nc));
    return it;
}

static MPI_Datatype interior(void) {
    MPI_Datatype type;
    MPI_Type_create_subarray(2, (int[]){WIDE, WIDE}, (int[]){EDGE, EDGE}, (int[]){HALO, HALO},
                             MPI_ORDER_C, MPI_DOUBLE, &type);
    return MPI_Type_commit(&type), type;
}

static double value(int file, int step, int y, int x) {
    return ((file * 4 + step) * EDGE + y) * 1000 + x;
}

/* Files of overlapping groups take turns, with requests pending in all of them. */
static void write_step(const Output *files, int step) {
    static double fields[FILES][WIDE][WIDE];
    for (int f = 0; f < FILES; f++) {
        MPI_Datatype type = interior();
        int id, first = EDGE * files[f].rank;
        for (int y = 0; y < EDGE; y++)
            for (int x = 0; x < EDGE; x++)
                fields[f][HALO + y][HALO + x] = value(f, step, y, first + x);
        OK(ncmpi_iput_vara(files[f].nc, 0, AT(step, 0, first), AT(1, EDGE, EDGE), fields[f], 1,
                           type, &id));
        MPI_Type_free(&type);
    }
    for (int f = FILES; f-- > 0;) OK(ncmpi_wait_all(files[f].nc, NC_REQ_ALL, NULL, NULL));
}

/* The next rank's part, into an array whose halo must stay as it is. */
static void check_step(Output file, int f, int step) {
    double field[WIDE][WIDE] = {{0}}, sum = 0;
    int first = EDGE * ((file.rank + 1) % file.ranks);
    MPI_Datatype type = interior();
    OK(ncmpi_get_vara_all(file.nc, 0, AT(step, 0, first), AT(1, EDGE, EDGE), field, 1, type));
    MPI_Type_free(&type);
    for (int y = 0; y < EDGE; y++)
        for (int x = 0; x < EDGE; x++) field[HALO + y][HALO + x] -= value(f, step, y, first + x);
    for (int i = 0; i < WIDE * WIDE; i++) sum += field[i / WIDE][i % WIDE] != 0;
    CHECK(sum == 0);
}

/* One member of an array of structs, backwards; and one value for all. */
static void odd_layouts(Output file) {
    struct {
        char flag;
        double depth;
        int id;
    } cells[EDGE];
    float got[2][EDGE];
    MPI_Datatype backwards, repeated;
    MPI_Offset first = EDGE * file.rank;
    for (int i = 0; i < EDGE; i++) cells[i].depth = i + 1;
    MPI_Type_create_resized(MPI_DOUBLE, 0, -(MPI_Aint)sizeof *cells, &backwards);
    MPI_Type_vector(EDGE, 1, 0, MPI_DOUBLE, &repeated);
    MPI_Type_commit(&backwards), MPI_Type_commit(&repeated);
    double *last = &cells[EDGE - 1].depth;
    OK(ncmpi_put_vara_all(file.nc, 0, AT(0, 0, first), AT(1, 1, EDGE), last, EDGE, backwards));
    OK(ncmpi_put_vara_all(file.nc, 0, AT(0, 1, first), AT(1, 1, EDGE), last, 1, repeated));
    OK(ncmpi_get_vara_all(file.nc, 0, AT(0, 0, first), AT(1, 2, EDGE), got, -1, MPI_FLOAT));
    for (int i = 0; i < EDGE; i++) CHECK(got[0][i] == EDGE - i && got[1][i] == EDGE);
    MPI_Type_free(&backwards), MPI_Type_free(&repeated);
}

int main(void) {
    MPI_Request request;
    MPI_Errhandler handler;
    int token = -1, done;
    start_job(MPI_THREAD_SINGLE);
    /* It must get no message of the library's. */
    MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);

    Output files[FILES];
    files[0] = create(0, "all"), files[1] = create(rank % 2, "odd");
    files[2] = create(rank / 2, "pair");
    for (int step = 0; step < 3; step++) write_step(files, step);
    for (int f = 0; f < FILES; f++) {
        OK(ncmpi_sync(files[f].nc)), MPI_Barrier(MPI_COMM_WORLD);
        for (int step = 0; step < 3; step++) check_step(files[f], f, step);
        MPI_Barrier(MPI_COMM_WORLD);
        odd_layouts(files[f]), OK(ncmpi_close(files[f].nc));
    }

    CHECK(!MPI_Test(&request, &done, MPI_STATUS_IGNORE) && !done);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    CHECK(token == rank && handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    return MPI_Finalize();
}

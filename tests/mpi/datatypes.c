/* datatypes TYPES
 *
 * Random nested datatypes must move the very bytes that MPI_Pack and MPI_Unpack move. */
#include <stdint.h>

#include "expect.h"

enum { ROOM = 1 << 16, MOST = 4096 };

static uint64_t state = 1;

static int draw(int below) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (uint64_t)below);
}

/* Mostly whole values, and sometimes as in a packed struct. */
static MPI_Aint some_bytes(void) { return draw(6) ? 4 * (draw(40) - 8) : draw(160) - 32; }

#if MPI_VERSION >= 4
/* Half of the time, the constructor with large counts. */
#define MAKE(name, small, large) (draw(2) ? MPI_Type_##name small : MPI_Type_##name##_c large)
#else
#define MAKE(name, small, large) MPI_Type_##name small
#endif
#define LARGE(list) ((MPI_Count[]){list[0], list[1], list[2]})

static void make_array(MPI_Datatype old, MPI_Datatype *new) {
    int ndims = 1 + draw(3), order = draw(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, all = 1;
    int sizes[3], counts[3], starts[3], kinds[3], blocks[3], grid[3];
    for (int d = 0; d < 3; d++) {
        sizes[d] = 1 + draw(7), starts[d] = draw(sizes[d]);
        counts[d] = 1 + draw(sizes[d] - starts[d]);
        kinds[d] =
            (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}[draw(3)];
        grid[d] = kinds[d] == MPI_DISTRIBUTE_NONE || d >= ndims ? 1 : 1 + draw(3), all *= grid[d];
        blocks[d] = kinds[d] == MPI_DISTRIBUTE_BLOCK ? sizes[d] / grid[d] + 1 : 1 + draw(3);
        if (kinds[d] == MPI_DISTRIBUTE_NONE || draw(2)) blocks[d] = MPI_DISTRIBUTE_DFLT_DARG;
    }
    int own = draw(all);
    if (draw(2))
        MAKE(create_subarray, (ndims, sizes, counts, starts, order, old, new),
             (ndims, LARGE(sizes), LARGE(counts), LARGE(starts), order, old, new));
    else
        MAKE(create_darray, (all, own, ndims, sizes, kinds, blocks, grid, order, old, new),
             (all, own, ndims, LARGE(sizes), kinds, blocks, grid, order, old, new));
}

/* None is empty: the MPIs do not agree on the bounds of such a type within another. */
static MPI_Datatype some_type(int depth) {
    MPI_Datatype new, old, other;
    if (depth == 0) return MPI_Type_dup(MPI_INT, &new), new;
    old = depth == 1 && draw(2) ? MPI_INT : some_type(depth - 1);
    int n = 1 + draw(3), block = 1 + draw(3), stride = draw(9) - 2, lens[3], places[3], size;
    MPI_Aint bytes[3], low, extent;
    for (int i = 0; i < 3; i++)
        lens[i] = i == 1 ? draw(3) : 1 + draw(2), places[i] = draw(12) - 3, bytes[i] = some_bytes();
    MPI_Type_get_extent(old, &low, &extent);
    switch (draw(11)) {
    case 0: MAKE(contiguous, (n, old, &new), (n, old, &new)); break;
    case 1: MAKE(vector, (n, block, stride, old, &new), (n, block, stride, old, &new)); break;
    case 2:
        MAKE(create_hvector, (n, block, bytes[0], old, &new), (n, block, bytes[0], old, &new));
        break;
    case 3:
        MAKE(indexed, (n, lens, places, old, &new), (n, LARGE(lens), LARGE(places), old, &new));
        break;
    case 4:
        MAKE(create_hindexed, (n, lens, bytes, old, &new),
             (n, LARGE(lens), LARGE(bytes), old, &new));
        break;
    case 5:
        MAKE(create_indexed_block, (n, block, places, old, &new),
             (n, block, LARGE(places), old, &new));
        break;
    case 6:
        MAKE(create_hindexed_block, (n, block, bytes, old, &new),
             (n, block, LARGE(bytes), old, &new));
        break;
    case 7: {
        MPI_Datatype types[] = {old, MPI_INT, other = some_type(depth - 1)};
        MAKE(create_struct, (n, lens, bytes, types, &new),
             (n, LARGE(lens), LARGE(bytes), types, &new));
        MPI_Type_free(&other);
        break;
    }
    case 8:
        extent += draw(3) ? 4 * draw(5) : draw(9);
        MAKE(create_resized, (old, bytes[0], extent, &new), (old, bytes[0], extent, &new));
        break;
    default: make_array(old, &new);
    }
    if (old != MPI_INT) MPI_Type_free(&old);
    MPI_Type_size(new, &size);
    return size > 0 ? new : (MPI_Type_free(&new), some_type(depth));
}

static unsigned char source[2 * ROOM], ours[2 * ROOM], theirs[2 * ROOM];

/* The same values as `count` of `type` at `middle`, from MPI_BOTTOM. */
static MPI_Datatype absolute(void *middle, int count, MPI_Datatype type) {
    MPI_Aint address;
    MPI_Datatype new;
    MPI_Get_address(middle, &address);
    MPI_Type_create_hindexed(1, &count, &address, type, &new), MPI_Type_commit(&new);
    return new;
}

/* Gives whether the type could be read into too, as no two of its values overlap. */
static int try_type(int nc, MPI_Datatype type, int count, int len) {
    int packed[MOST], stored[MOST], at = 0, id, touched = 0;
    MPI_Pack(source + ROOM, count, type, packed, sizeof packed, &at, MPI_COMM_SELF);
    MPI_Datatype far = absolute(source + ROOM, count, type);
    switch (draw(4)) {
    case 0: OK(ncmpi_put_vara_all(nc, 0, AT(0), AT(len), source + ROOM, count, type)); break;
    case 1: OK(ncmpi_iput_vara(nc, 0, AT(0), AT(len), MPI_BOTTOM, 1, far, &id)); break;
    case 2: OK(ncmpi_bput_vara(nc, 0, AT(0), AT(len), source + ROOM, count, type, &id)); break;
    default: OK(ncmpi_put_varm_all(nc, 0, AT(0), AT(len), AT(1), AT(1), MPI_BOTTOM, 1, far));
    }
    MPI_Type_free(&far);
    OK(ncmpi_wait_all(nc, NC_REQ_ALL, NULL, NULL));
    OK(ncmpi_get_vara_int_all(nc, 0, AT(0), AT(len), stored));
    CHECK(!memcmp(stored, packed, 4 * len));

    memset(ours, 0, sizeof ours), memset(theirs, 0, sizeof theirs), at = 0;
    MPI_Unpack(packed, sizeof packed, &at, theirs + ROOM, count, type, MPI_COMM_SELF);
    for (int i = 0; i < 2 * ROOM; i++) touched += theirs[i] != 0;
    if (touched < 4 * len) return 0;
    far = absolute(ours + ROOM, count, type);
    if (draw(2)) OK(ncmpi_get_vara_all(nc, 0, AT(0), AT(len), ours + ROOM, count, type));
    else OK(ncmpi_iget_vara(nc, 0, AT(0), AT(len), MPI_BOTTOM, 1, far, &id));
    MPI_Type_free(&far);
    OK(ncmpi_wait_all(nc, NC_REQ_ALL, NULL, NULL));
    CHECK(!memcmp(ours, theirs, sizeof ours));
    return 1;
}

int main(int argc, char **argv) {
    int nc, dim, left = argc > 1 ? atoi(argv[1]) : 0, read = 0, types = left;
    start_job(MPI_THREAD_SINGLE);
    for (int i = 0; i < 2 * ROOM; i++) source[i] = 1 + draw(255);
    OK(ncmpi_create(MPI_COMM_SELF, "out.nc", NC_CLOBBER, MPI_INFO_NULL, &nc));
    OK(ncmpi_def_dim(nc, "x", MOST, &dim)), OK(ncmpi_def_var(nc, "v", NC_INT, 1, &dim, NULL));
    OK(ncmpi_enddef(nc)), OK(ncmpi_buffer_attach(nc, 4 * MOST));
    while (left > 0) {
        MPI_Datatype type = some_type(draw(4));
        MPI_Aint low, extent, first, span;
        int count = 1 + draw(3), size;
        MPI_Type_commit(&type), MPI_Type_size(type, &size);
        MPI_Type_get_extent(type, &low, &extent), MPI_Type_get_true_extent(type, &first, &span);
        if (count * size <= 4 * MOST && labs(first) + span + count * labs(extent) < ROOM)
            read += try_type(nc, type, count, count * size / 4), left--;
        MPI_Type_free(&type);
    }
    CHECK(read > types / 3);
    OK(ncmpi_close(nc));
    return MPI_Finalize();
}

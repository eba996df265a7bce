/* The data calls of nf90mpi_*. An array section goes to libpinc as a datatype, and is not copied. */
#include "glue.h"

/* As the module numbers them. */
typedef enum { PUT, PUT_ALL, GET, GET_ALL, IPUT, IGET, BPUT } Verb;

/* The buffer of a flexible call. */
typedef struct {
    void *address;
    PINC_Offset count;
    PINC_Datatype type;
    /* The type, if it has been made for this call. */
    PINC_Datatype made;
    int status;
} Buffer;

#ifdef WITH_MPI
/* PnetCDF uses only an array's address, and some of its programs access values past its end. */
#define IS_BOUNDED false
#else
#define IS_BOUNDED true
static int begin_transfer(int ncid) { return (void)ncid, NC_NOERR; }
static int end_transfer(int ncid, int status) { return (void)ncid, status; }
#endif

static bool is_collective(Verb verb) { return verb == PUT_ALL || verb == GET_ALL; }

/* The values along an axis. For text, the first axis is that of the characters. */
static Offset extent(const Section *values, int axis) {
    if (values->type == NC_CHAR && axis-- == 0) return values->size;
    return axis < values->rank ? values->extents[axis] : 1;
}

/* The buffer that the arguments describe, if the array is contiguous. */
static Buffer stated(const Section *values, const int64_t *bufcount, const int *buftype) {
    if (!buftype) return (Buffer){values->first, -1, (PINC_Datatype)(uintptr_t)values->type, 0, 0};
    PINC_Offset count = bufcount ? *bufcount : -1;
#ifdef WITH_MPI
    Memory memory = memory_of(values->first, FROM_FORTRAN(Datatype, *buftype));
    return (Buffer){memory.address, count, memory.type, 0, memory.status};
#else
    return (Buffer){values->first, count, FROM_FORTRAN(Datatype, *buftype), 0, 0};
#endif
}

static Buffer buffer_of(const Section *values, const int64_t *bufcount, const int *buftype) {
    Buffer buffer = stated(values, bufcount, buftype);
    PINC_Offset extents[7], strides[7], row = values->size;
    bool is_contiguous = true;
    for (int i = 0; values->first && i < values->rank; i++) {
        extents[i] = values->extents[i], strides[i] = values->next[i] - values->first;
        is_contiguous &= extents[i] == 1 || strides[i] == row;
        row *= extents[i];
    }
    if (is_contiguous || buffer.status || buffer.count == 0) return buffer;

    PINC_Datatype layout = buffer.type, counted = PINC_DATATYPE_NULL;
    PINC_Offset shift = (char *)buffer.address - values->first;
    if (!layout) layout = (PINC_Datatype)(uintptr_t)values->type;
    else if (buffer.count != -1)
        buffer.status = pinc_type_create_struct(1, &buffer.count, &shift, &layout, &counted);
    if (!buffer.status)
        buffer.status = pinc_type_create_section(values->rank, extents, strides, values->size,
                                                 counted ? counted : layout, &buffer.made);
    if (counted) pinc_type_free(&counted);
    /* A negative count is refused, and the rank still takes part. */
    return (Buffer){values->first, buffer.status ? -2 : 1, buffer.status ? PINC_INT : buffer.made,
                    buffer.made, buffer.status};
}

static double product(const PINC_Offset *counts, int axes) {
    double all = 1;
    for (int i = 0; counts && i < axes; i++) all *= counts[i];
    return all;
}

static PINC_Offset size_of(const Section *values) {
    PINC_Offset all = 1;
    for (int axis = 0; axis < 8; axis++) all *= extent(values, axis);
    return all;
}

/* A call that would reach past a contiguous array is refused, and the rank still takes part. */
static void bound(Buffer *buffer, const Section *values, double reach) {
    if (IS_BOUNDED && buffer->count == -1 && reach > size_of(values))
        buffer->count = -2, buffer->status = NC_EIOMISMATCH;
}

static int conclude(Verb verb, int ncid, Buffer buffer, int status) {
    if (buffer.made) pinc_type_free(&buffer.made);
    if (buffer.status) status = buffer.status;
    return is_collective(verb) ? end_transfer(ncid, status) : status;
}

/* Returns the variable's rank. One-byte integers must not pass for text unless a datatype is given.
 * So for a text variable, `values` becomes an NC_INT, which libpinc refuses. */
static int inspect(int ncid, int varid, Section *values) {
    nc_type stored;
    int axes;
    if (ncmpix_inq_var(ncid, varid, NULL, &stored, &axes, NULL, NULL)) return 0;
    if (stored == NC_CHAR && values->type == NC_BYTE) values->type = NC_INT, values->rank = 0;
    return axes;
}

#define DISPATCH(form, ...)                                                                        \
    verb == PUT       ? ncmpix_put_##form(__VA_ARGS__)                                             \
    : verb == PUT_ALL ? ncmpix_put_##form##_all(__VA_ARGS__)                                       \
    : verb == GET     ? ncmpix_get_##form(__VA_ARGS__)                                             \
    : verb == GET_ALL ? ncmpix_get_##form##_all(__VA_ARGS__)                                       \
    : verb == IPUT    ? ncmpix_iput_##form(__VA_ARGS__, req)                                       \
    : verb == IGET    ? ncmpix_iget_##form(__VA_ARGS__, req)                                       \
                      : ncmpix_bput_##form(__VA_ARGS__, req)

/* The four lists have `lens` entries. The rest select all of `values`, from the first index on. */
int NF(transfer_slab)(Verb verb, int ncid, int varid, const Section *given, const int lens[4],
                      const int64_t *start, const int64_t *count, const int64_t *stride,
                      const int64_t *map, const int64_t *bufcount, const int *buftype, int *req) {
    int status = is_collective(verb) ? begin_transfer(ncid) : NC_NOERR;
    if (status) return status;
    Section values = *given;
    int axes = inspect(ncid, varid - 1, &values);
    if (buftype) values = *given;
    PINC_Offset starts[axes + 1], counts[axes + 1], strides[axes + 1], imap[axes + 1], row = 1;
    for (int i = 0, c = axes - 1; i < axes; row *= extent(given, i), i++, c--) {
        starts[c] = i < lens[0] ? (PINC_Offset)((uint64_t)start[i] - 1) : 0;
        counts[c] = i < lens[1] ? count[i] : extent(given, i);
        strides[c] = i < lens[2] ? stride[i] : 1;
        imap[c] = i < lens[3] ? map[i] : row;
    }
    Buffer buffer = buffer_of(&values, bufcount, buftype);
    double last = 0;
    for (int c = 0; c < axes; c++) last += (counts[c] - 1.0) * imap[c];
    double selected = product(counts, axes);
    if (!buftype && selected > 0) bound(&buffer, given, lens[3] ? last + 1 : selected);
    status = DISPATCH(varm, ncid, varid - 1, starts, counts, lens[2] ? strides : NULL,
                      lens[3] ? imap : NULL, buffer.address, buffer.count, buffer.type);
    return conclude(verb, ncid, buffer, status);
}

/* The first `num` columns of an array of this shape, each with an entry for each axis. */
static PINC_Offset **columns(Scratch *scratch, const int64_t *entries, const int shape[2], int num,
                             int axes, int base) {
    PINC_Offset **lists = take(scratch, num > 0 ? num : 0, sizeof *lists);
    PINC_Offset *all = take(scratch, num > 0 ? num : 0, axes * sizeof *all);
    if (num > shape[1]) scratch->status = NC_EINVAL;
    if (scratch->status) return NULL;
    for (int k = 0; k < num; k++, all += axes, entries += shape[0]) {
        lists[k] = all;
        for (int i = 0; i < axes; i++)
            all[axes - 1 - i] = (PINC_Offset)((i < shape[0] ? (uint64_t)entries[i] : 1) - base);
    }
    return lists;
}

int NF(transfer_list)(Verb verb, int ncid, int varid, const Section *given, int num,
                      const int shapes[2][2], const int64_t *start, const int64_t *count,
                      int *req) {
    int status = is_collective(verb) ? begin_transfer(ncid) : NC_NOERR;
    if (status) return status;
    Scratch scratch;
    begin(&scratch);
    Section values = *given;
    int axes = inspect(ncid, varid - 1, &values);
    PINC_Offset **counts = count ? columns(&scratch, count, shapes[1], num, axes, 0) : NULL;
    PINC_Offset **starts = columns(&scratch, start, shapes[0], num, axes, 1);
    Buffer buffer = buffer_of(&values, NULL, NULL);
    double reach = 0;
    for (int k = 0; !scratch.status && k < num; k++) reach += product(counts ? counts[k] : NULL, axes);
    bound(&buffer, given, reach);
    status = DISPATCH(varn, ncid, varid - 1, scratch.status ? -1 : num, starts, counts,
                      buffer.address, buffer.count, buffer.type);
    return conclude(verb, ncid, buffer, finish(&scratch, status));
}

#ifndef WITH_MPI
#define DISPATCH_SHARE(form, ...)                                                                  \
    verb == PUT_ALL   ? pinc_put_##form##_all(__VA_ARGS__)                                         \
    : verb == GET_ALL ? pinc_get_##form##_all(__VA_ARGS__)                                         \
    : verb == IPUT    ? pinc_iput_##form(__VA_ARGS__, req)                                         \
                      : pinc_iget_##form(__VA_ARGS__, req)

/* With any of the three lists, which have `lens` entries, the decomposition stands among other axes. A
 * record is then the start of the last. */
int NF(transfer_share)(Verb verb, int ncid, int varid, const Section *values, int number,
                       const int64_t *record, const int lens[3], const int64_t *start,
                       const int64_t *count, const int64_t *stride, int *req) {
    Buffer buffer = buffer_of(values, NULL, NULL);
    if (buffer.count == -1) buffer.count = size_of(values);
    Decomp decomp = FROM_FORTRAN(Decomp, number);
    int axes = rank_of(ncid, varid - 1), status;
    PINC_Offset starts[axes + 1], counts[axes + 1], strides[axes + 1];
    for (int i = 0, c = axes - 1; i < axes; i++, c--) {
        starts[c] = i < lens[0] ? (PINC_Offset)((uint64_t)start[i] - 1) : 0;
        counts[c] = i < lens[1] ? count[i] : 1;
        strides[c] = i < lens[2] ? stride[i] : 1;
    }
    starts[0] = record ? (PINC_Offset)((uint64_t)*record - 1) : axes ? starts[0] : 0;
    if (lens[0] || lens[1] || lens[2])
        status = DISPATCH_SHARE(decomp_vars, ncid, varid - 1, decomp, starts, counts, strides,
                                buffer.address, buffer.count, buffer.type);
    else
        status = DISPATCH_SHARE(decomp, ncid, varid - 1, decomp, record ? starts[0] : PINC_NO_RECORD,
                                buffer.address, buffer.count, buffer.type);
    return conclude(verb, ncid, buffer, status);
}
#endif

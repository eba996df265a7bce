/* Fill values and strings, which Fortran has in other types than the file. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "glue.h"

typedef union {
    int8_t byte;
    uint8_t ubyte;
    int16_t short_;
    uint16_t ushort;
    int32_t int_;
    uint32_t uint;
    int64_t int64;
    uint64_t uint64;
    float float_;
    double double_;
} Value;

#define EACH_INTEGER(X)                                                                            \
    X(NC_BYTE, byte, INT8_MIN, INT8_MAX)                                                           \
    X(NC_UBYTE, ubyte, 0, UINT8_MAX)                                                               \
    X(NC_SHORT, short_, INT16_MIN, INT16_MAX)                                                      \
    X(NC_USHORT, ushort, 0, UINT16_MAX)                                                            \
    X(NC_INT, int_, INT32_MIN, INT32_MAX)                                                          \
    X(NC_UINT, uint, 0, UINT32_MAX)                                                                \
    X(NC_INT64, int64, INT64_MIN, INT64_MAX)                                                       \
    X(NC_UINT64, uint64, 0, UINT64_MAX)

static size_t size_of(nc_type type) {
    static const size_t sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    return type <= NC_UINT64 ? sizes[type] : 0;
}

static bool is_real(nc_type type) { return type == NC_FLOAT || type == NC_DOUBLE; }

static long double load(nc_type type, Value value) {
#define LOAD(code, field, least, most)                                                             \
    if (type == code) return value.field;
    EACH_INTEGER(LOAD)
    return type == NC_FLOAT ? value.float_ : value.double_;
}

static int store(nc_type type, Value *value, long double number) {
#define STORE(code, field, least, most)                                                            \
    if (type == code) {                                                                            \
        if (!isgreaterequal(number, (long double)least) || number > most) return NC_ERANGE;        \
        value->field = number;                                                                     \
    }
    EACH_INTEGER(STORE)
    if (type == NC_FLOAT && isfinite(number) && fabsl(number) > FLT_MAX) return NC_ERANGE;
    if (type == NC_FLOAT) value->float_ = number;
    if (type == NC_DOUBLE) value->double_ = number;
    return NC_NOERR;
}

/* Fortran has no unsigned types, so integers of one size keep their bits. */
static int convert_value(nc_type from, nc_type to, Value *value) {
    if (size_of(from) == 0 || size_of(to) == 0) return NC_EBADTYPE;
    if (size_of(from) == size_of(to) && is_real(from) == is_real(to)) return NC_NOERR;
    if (from == NC_CHAR || to == NC_CHAR) return NC_ECHAR;
    return store(to, value, load(from, *value));
}

int NF(set_fill_value)(int ncid, int varid, int no_fill, const Section *given) {
    Value value = {0};
    nc_type stored;
    if (no_fill || ncmpix_inq_vartype(ncid, varid - 1, &stored))
        return NC(def_var_fill)(ncid, varid - 1, no_fill, NULL);
    if (given->size > 0) memcpy(&value, given->first, size_of(given->type));
    int status = convert_value(given->type, stored, &value);
    return status ? status : NC(def_var_fill)(ncid, varid - 1, no_fill, &value);
}

int NF(get_fill_value)(int ncid, int varid, int *no_fill, const Section *wanted) {
    Value value;
    nc_type stored;
    int status = ncmpix_inq_vartype(ncid, varid - 1, &stored);
    if (!status) status = NC(inq_var_fill)(ncid, varid - 1, no_fill, size_of(stored) ? &value : NULL);
    if (!status) status = convert_value(stored, wanted->type, &value);
    if (!status && wanted->size > 0) memcpy(wanted->first, &value, size_of(wanted->type));
    return status;
}

void NF(xlast_error)(int *len, char *text, size_t room) {
    *len = (int)strlen(pinc_commux_last_error());
    set_text(text, room, pinc_commux_last_error());
}

/* Gives strings to an array of Fortran, and frees them. */
static int deliver(char **strings, size_t count, char *texts, size_t len) {
    int status = NC_NOERR;
    for (size_t i = 0; i < count; i++) {
        set_text(texts + i * len, len, strings[i]);
        if (strings[i] && strlen(strings[i]) > len) status = NC_ESTS;
    }
    ncmpix_free_string(count, strings);
    return status;
}

int NF(get_att_strings)(const int *ncid, const int *varid, const char *name, const int *room,
                        char *texts, size_t name_len, size_t len) {
    Scratch scratch;
    begin(&scratch);
    PINC_Offset count = 0;
    const char *c_name = c_text(&scratch, name, name_len);
    int status = ncmpix_inq_attlen(*ncid, *varid - 1, c_name, &count);
    if (!status && count > *room) status = NC_EIOMISMATCH;
    char **strings = take(&scratch, count, sizeof *strings);
    if (!status) status = ncmpix_get_att_string(*ncid, *varid - 1, c_name, strings);
    return finish(&scratch, status ? status : deliver(strings, count, texts, len));
}

/* `texts` has as many strings as `count` selects. */
int NF(transfer_strings)(const int *writes, const int *all, const int *ncid, const int *varid,
                         const Offset *start, const Offset *count, const int *room, char *texts,
                         size_t len) {
    Scratch scratch;
    begin(&scratch);
    int axes = rank_of(*ncid, *varid - 1), status;
    double selected = 1;
    for (int i = 0; i < axes; i++) selected *= count[i] > 0 ? count[i] : 0;
    if (selected > *room) scratch.status = NC_EIOMISMATCH, selected = 0;
    char **strings = take(&scratch, selected, sizeof *strings);
    for (size_t i = 0; *writes && strings && i < selected; i++)
        strings[i] = c_text(&scratch, texts + i * len, len);
    Offset *starts = reversed_offsets(&scratch, start, axes, 1);
    Offset *counts = reversed_offsets(&scratch, count, axes, 0);
    if (scratch.status) strings = NULL;
    if (*writes) {
        status = (*all ? NC(put_vara_string_all) : NC(put_vara_string))(
            *ncid, *varid - 1, starts, counts, (const char *const *)strings);
    } else {
        status = (*all ? NC(get_vara_string_all) : NC(get_vara_string))(*ncid, *varid - 1, starts,
                                                                        counts, strings);
        if (!status && strings) status = deliver(strings, selected, texts, len);
    }
    return finish(&scratch, status);
}

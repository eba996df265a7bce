/* Between Fortran's arguments and C's. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "glue.h"

typedef struct Block {
    struct Block *next;
    max_align_t room[];
} Block;

void *take(Scratch *scratch, size_t count, size_t size) {
    size_t unit = sizeof *scratch->room;
    if (size == 0 || count < SIZE_MAX / 2 / size) {
        size_t units = (count * size + unit - 1) / unit, first = scratch->used;
        if (units * unit <= sizeof scratch->room - first * unit) {
            scratch->used += units;
            return scratch->room + first;
        }
        Block *block = malloc(sizeof *block + count * size);
        if (block) {
            block->next = scratch->blocks, scratch->blocks = block;
            return block->room;
        }
    }
    scratch->status = NC_ENOMEM;
    return NULL;
}

int finish(Scratch *scratch, int status) {
    for (Block *block = scratch->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    return scratch->status ? scratch->status : status;
}

int rank_of(int ncid, int varid) {
    int ndims;
    return ncmpix_inq_varndims(ncid, varid, &ndims) ? 0 : ndims;
}

int handle_number(Scratch *scratch, const void *handle) {
    if ((uintptr_t)handle > INT_MAX) scratch->status = NC_EINTOVERFLOW;
    return (int)(uintptr_t)handle;
}

static size_t at_least_0(Offset count) { return count > 0 ? (size_t)count : 0; }

/* It wraps, as a program may give any number. */
static Offset less(Offset entry, int base) { return (Offset)((uint64_t)entry - base); }

Offset *reversed_offsets(Scratch *scratch, const Offset *entries, int count, int base) {
    Offset *result = take(scratch, at_least_0(count), sizeof *result);
    for (int i = 0; result && i < count; i++) result[i] = less(entries[count - 1 - i], base);
    return result;
}

int *reversed_ids(Scratch *scratch, const int *ids, int count) {
    int *result = take(scratch, at_least_0(count), sizeof *result);
    for (int i = 0; result && i < count; i++) result[i] = (int)less(ids[count - 1 - i], 1);
    return result;
}

Offset *from_zero(Scratch *scratch, const Offset *indices, Offset count) {
    Offset *result = take(scratch, at_least_0(count), sizeof *result);
    for (Offset i = 0; result && i < count; i++) result[i] = less(indices[i], 1);
    return result;
}

Offset **reversed_columns(Scratch *scratch, const Offset *entries, int axes, int num, int base) {
    Offset **columns = take(scratch, at_least_0(num), sizeof *columns);
    Offset *all = take(scratch, at_least_0(num), axes * sizeof *all);
    if (!columns || !all) return NULL;
    for (int k = 0; k < num; k++, all += axes, entries += axes) {
        columns[k] = all;
        for (int i = 0; i < axes; i++) all[i] = less(entries[axes - 1 - i], base);
    }
    return columns;
}

void reverse_offsets(Offset *entries, int count) {
    for (int low = 0, high = count - 1; low < high; low++, high--) {
        Offset entry = entries[low];
        entries[low] = entries[high], entries[high] = entry;
    }
}

void reverse_ids(int *ids, int count) {
    for (int low = 0, high = count - 1; low < high; low++, high--) {
        int id = ids[low];
        ids[low] = ids[high], ids[high] = id;
    }
    count_from_one(ids, count);
}

void count_from_one(int *ids, int count) {
    for (int i = 0; i < count; i++) ids[i] += 1;
}

char *c_text(Scratch *scratch, const char *text, size_t len) {
    while (len > 0 && text[len - 1] == ' ') len--;
    char *result = take(scratch, len + 1, 1);
    if (result) memcpy(result, text, len), result[len] = '\0';
    return result;
}

void set_text(char *text, size_t len, const char *from) {
    size_t given = from ? strlen(from) : 0;
    memset(text, ' ', len);
    if (given > 0) memcpy(text, from, given < len ? given : len);
}

/* Calls any one of the functions that move data. */
#ifndef DISPATCH_H
#define DISPATCH_H

#include "trace.h"

enum { PUT, GET, IPUT, IGET, BPUT, MPUT, MGET, VERBS };
enum { VAR, VAR1, VARA, VARS, VARM, VARN, FORMS };
enum { FLEXIBLE = TYPE_COUNT, MAX_PARTS = 3 };

/* Each array has an entry for each variable of an mput, or for each slab of a varn. */
typedef struct {
    int nc, verb, form, type, all, num, varids[MAX_PARTS], *request;
    Offset *starts[MAX_PARTS], *counts[MAX_PARTS], *strides[MAX_PARTS], *imaps[MAX_PARTS];
    void *bufs[MAX_PARTS];
    Offset bufcounts[MAX_PARTS];
    Datatype buftypes[MAX_PARTS];
} Call;

int dispatch(Call *call, const char **name);

#endif

#include "dispatch.h"

#include <stdlib.h>

#define TRY(VERB, FORM, ALL, function, ...)                        \
    if (c->verb == VERB && c->form == FORM && c->all == ALL) {     \
        *name = #function;                                         \
        return NC(function)(c->nc, __VA_ARGS__);                   \
    }

#define FIRST(array) c->array[0]
#define EACH(array) c->array
#define FIRST_WHICH c->varids[0]
#define EACH_WHICH c->num, c->varids
#define SLABS(VERB, ALL, verb, tail, AT, ...)                                                       \
    TRY(VERB, VAR, ALL, verb##_var##tail, AT##_WHICH, __VA_ARGS__)                                  \
    TRY(VERB, VAR1, ALL, verb##_var1##tail, AT##_WHICH, AT(starts), __VA_ARGS__)                    \
    TRY(VERB, VARA, ALL, verb##_vara##tail, AT##_WHICH, AT(starts), AT(counts), __VA_ARGS__)        \
    TRY(VERB, VARS, ALL, verb##_vars##tail, AT##_WHICH, AT(starts), AT(counts), AT(strides),        \
        __VA_ARGS__)                                                                                \
    TRY(VERB, VARM, ALL, verb##_varm##tail, AT##_WHICH, AT(starts), AT(counts), AT(strides),        \
        AT(imaps), __VA_ARGS__)

#define ONE(VERB, ALL, verb, tail, ...)              \
    SLABS(VERB, ALL, verb, tail, FIRST, __VA_ARGS__) \
    TRY(VERB, VARN, ALL, verb##_varn##tail, FIRST_WHICH, c->num, c->starts, c->counts, __VA_ARGS__)
#define MANY(VERB, ALL, verb, tail, ...) SLABS(VERB, ALL, verb, tail, EACH, __VA_ARGS__)

#define SINGLE_VERBS(tail, ...)                                                                 \
    ONE(PUT, 0, put, tail, __VA_ARGS__) ONE(PUT, 1, put, tail##_all, __VA_ARGS__)               \
    ONE(GET, 0, get, tail, __VA_ARGS__) ONE(GET, 1, get, tail##_all, __VA_ARGS__)               \
    ONE(IPUT, 0, iput, tail, __VA_ARGS__, c->request) ONE(IGET, 0, iget, tail, __VA_ARGS__, c->request) \
    ONE(BPUT, 0, bput, tail, __VA_ARGS__, c->request)
#define MANY_VERBS(tail, ...)                                                                   \
    MANY(MPUT, 0, mput, tail, __VA_ARGS__) MANY(MPUT, 1, mput, tail##_all, __VA_ARGS__)         \
    MANY(MGET, 0, mget, tail, __VA_ARGS__) MANY(MGET, 1, mget, tail##_all, __VA_ARGS__)

#define TYPED(suffix, c_type, datatype)                                                         \
    if (c->type == T_##suffix) {                                                                \
        c_type *bufs[] = {c->bufs[0], c->bufs[1], c->bufs[2]};                                  \
        SINGLE_VERBS(_##suffix, bufs[0]) MANY_VERBS(_##suffix, bufs)                            \
    }

int dispatch(Call *c, const char **name) {
    TYPES(TYPED)
    SINGLE_VERBS(, c->bufs[0], c->bufcounts[0], c->buftypes[0])
    MANY_VERBS(, c->bufs, c->bufcounts, c->buftypes)
    abort();
}

/* The buffers of the flexible calls. A derived datatype is converted at its first use, and keeps
 * the result as an attribute, which MPI deletes with it. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

/* No datatype has this handle. */
#define REFUSED ((PINC_Datatype)UINTPTR_MAX)

/* The layout counts from the lowest byte, which lies `first` bytes from the buffer's address. */
typedef struct {
    PINC_Datatype layout;
    MPI_Count first;
} Converted;

static int discard(MPI_Datatype type, int key, void *value, void *state) {
    (void)type, (void)key, (void)state;
    pinc_type_free(&((Converted *)value)->layout);
    free(value);
    return MPI_SUCCESS;
}

static int attach(MPI_Datatype type, int key, Converted *result) {
    MPI_Count extent;
    if (MPI_Type_get_true_extent_x(type, &result->first, &extent)) return NC_EMPI;
    /* Where an empty type begins is left to the MPI. */
    if (extent <= 0) result->first = 0;
    Converted *kept = malloc(sizeof *kept);
    int status = kept ? convert(type, -result->first, &result->layout) : NC_ENOMEM;
    if (status) {
        free(kept);
        return status;
    }
    *kept = *result;
    if (!MPI_Type_set_attr(type, key, kept)) return NC_NOERR;
    discard(type, key, kept, NULL);
    return NC_EMPI;
}

static int look_up(MPI_Datatype type, Converted *result) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int key = MPI_KEYVAL_INVALID;
    Converted *kept;
    int found, status = NC_NOERR;
    pthread_mutex_lock(&lock);
    if (key == MPI_KEYVAL_INVALID)
        MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, discard, &key, NULL);
    if (MPI_Type_get_attr(type, key, &kept, &found)) status = NC_EMPI;
    else if (found) *result = *kept;
    else status = attach(type, key, result);
    pthread_mutex_unlock(&lock);
    return status;
}

static bool is_mapped(uintptr_t address) {
    return msync((void *)(address - address % sysconf(_SC_PAGESIZE)), 1, MS_ASYNC) == 0;
}

Memory memory_of(const void *buf, MPI_Datatype type) {
    PINC_Datatype basic = basic_type(type);
    if (basic || type == MPI_DATATYPE_NULL) return (Memory){(void *)buf, basic, NC_NOERR};
    Converted converted;
    int status = look_up(type, &converted);
    if (status) return (Memory){(void *)buf, REFUSED, status};
    uintptr_t address = (uintptr_t)buf + converted.first;
    /* MPI_BOTTOM is a null pointer, which with relative displacements is a mistake. */
    if (!buf && !is_mapped(address)) address = 0;
    return (Memory){(void *)address, converted.layout, NC_NOERR};
}

Memories memories_of(int count, void *const *bufs, const MPI_Datatype *types) {
    if (count <= 0 || !bufs || !types) return (Memories){NULL, NULL, NC_NOERR};
    Memories all = {calloc(count, sizeof *all.addresses), calloc(count, sizeof *all.types), 0};
    if (!all.addresses || !all.types) {
        free_memories(all);
        return (Memories){NULL, NULL, NC_ENOMEM};
    }
    for (int i = 0; i < count; i++) {
        Memory memory = memory_of(bufs[i], types[i]);
        all.addresses[i] = memory.address, all.types[i] = memory.type;
        if (!all.status) all.status = memory.status;
    }
    return all;
}

void free_memories(Memories memories) { free(memories.addresses), free(memories.types); }

int explain(int status, int own) {
    if (own && (status == NC_EUNSPTETYPE || (status == NC_EINVAL && own == NC_ENOMEM))) return own;
    return status == NC_ECHAR ? NC_EBADTYPE : status;
}

/* The datatypes that only MPI can build. All stay within 4 * len values of the buffer. */
#include <stdlib.h>

#include "trace.h"

#ifdef WITH_PINC
Datatype some_mpi_type(Datatype basic, int len, void **buffer) {
    (void)basic, (void)len, (void)buffer;
    abort();
}
#else
Datatype some_mpi_type(Datatype basic, int len, void **buffer) {
    Datatype type, inner = MPI_DATATYPE_NULL;
    int size, half = len / 2, lens[] = {half, len - half}, places[3 * MAX_VALUES];
    MPI_Aint bytes[3 * MAX_VALUES];
    MPI_Type_size(basic, &size);
    for (int i = 0; i < len; i++)
        places[i] = 3 * (len - 1 - i) + draw(3), bytes[i] = (MPI_Aint)places[i] * size;
    switch (draw(9)) {
    case 0: MPI_Type_create_hvector(len, 1, 3 * size, basic, &type); break;
    case 1: MPI_Type_create_indexed_block(len, 1, places, basic, &type); break;
    case 2:
        MPI_Type_create_hindexed(2, lens, (MPI_Aint[]){2 * len * size, size}, basic, &type);
        break;
    case 3: MPI_Type_create_resized(basic, 0, 3 * size, &type); break;
    case 4:
        MPI_Type_vector(half, 1, 2, basic, &inner);
        MPI_Type_create_struct(2, (int[]){1, len - half}, (MPI_Aint[]){len * size, 0},
                               (Datatype[]){inner, basic}, &type);
        break;
    case 5:
        MPI_Type_vector(len, 1, 3, basic, &inner);
        MPI_Type_dup(inner, &type);
        break;
    case 6:
        MPI_Type_create_darray(3, 1, 1, (int[]){3 * len}, (int[]){MPI_DISTRIBUTE_CYCLIC},
                               (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){3}, MPI_ORDER_C, basic,
                               &type);
        break;
    case 7:
        MPI_Type_create_resized(basic, 0, 2 * size, &inner);
        MPI_Type_create_subarray(1, (int[]){len + 1}, &len, (int[]){1}, MPI_ORDER_C, inner, &type);
        break;
    default:
        for (int i = 0; i < len; i++) MPI_Get_address((char *)*buffer + bytes[i], &bytes[i]);
        for (int i = 0; i < len; i++) places[i] = 1;
        MPI_Type_create_hindexed(len, places, bytes, basic, &type);
        *buffer = MPI_BOTTOM;
    }
    if (inner != MPI_DATATYPE_NULL) MPI_Type_free(&inner);
    return type;
}
#endif

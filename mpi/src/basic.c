/* MPI's predefined datatypes, as libpinc's basic ones. */
#include "internal.h"

static PINC_Datatype integer(MPI_Count size) {
    return size == 1   ? PINC_SIGNED_CHAR
           : size == 2 ? PINC_SHORT
           : size == 4 ? PINC_INT
           : size == 8 ? PINC_LONG_LONG
                       : PINC_DATATYPE_NULL;
}

static PINC_Datatype real(MPI_Count size) {
    return size == 4 ? PINC_FLOAT : size == 8 ? PINC_DOUBLE : PINC_DATATYPE_NULL;
}

/* Those of Fortran have the size that its compiler gave them. */
static PINC_Datatype sized_type(MPI_Datatype type) {
    const MPI_Datatype reals[] = {MPI_REAL, MPI_DOUBLE_PRECISION,
#ifdef MPI_REAL8
                                  MPI_REAL4, MPI_REAL8
#endif
    };
    const MPI_Datatype integers[] = {MPI_INTEGER,  MPI_AINT,     MPI_OFFSET,   MPI_COUNT,
#ifdef MPI_INTEGER8
                                     MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8
#endif
    };
    int size;
    for (size_t i = 0; i < LENGTH(reals); i++)
        if (type == reals[i] && !MPI_Type_size(type, &size)) return real(size);
    for (size_t i = 0; i < LENGTH(integers); i++)
        if (type == integers[i] && !MPI_Type_size(type, &size)) return integer(size);
    return PINC_DATATYPE_NULL;
}

PINC_Datatype basic_type(MPI_Datatype type) {
    /* An MPI may give this value to the types that it lacks. */
    if (type == MPI_DATATYPE_NULL) return PINC_DATATYPE_NULL;
    if (type == MPI_DOUBLE) return PINC_DOUBLE;
    if (type == MPI_FLOAT) return PINC_FLOAT;
    if (type == MPI_INT || type == MPI_INT32_T) return PINC_INT;
    if (type == MPI_CHAR || type == MPI_BYTE || type == MPI_CHARACTER) return PINC_CHAR;
    if (type == MPI_LONG_LONG || type == MPI_LONG || type == MPI_INT64_T) return PINC_LONG_LONG;
    if (type == MPI_SHORT || type == MPI_INT16_T) return PINC_SHORT;
    if (type == MPI_SIGNED_CHAR || type == MPI_INT8_T) return PINC_SIGNED_CHAR;
    if (type == MPI_UNSIGNED_CHAR || type == MPI_UINT8_T) return PINC_UNSIGNED_CHAR;
    if (type == MPI_UNSIGNED_SHORT || type == MPI_UINT16_T) return PINC_UNSIGNED_SHORT;
    if (type == MPI_UNSIGNED || type == MPI_UINT32_T) return PINC_UNSIGNED;
    if (type == MPI_UNSIGNED_LONG_LONG || type == MPI_UNSIGNED_LONG || type == MPI_UINT64_T)
        return PINC_UNSIGNED_LONG_LONG;
    return sized_type(type);
}

PINC_Datatype predefined_type(MPI_Datatype type, int combiner, MPI_Count size) {
    if (combiner == MPI_COMBINER_F90_REAL) return real(size);
    if (combiner == MPI_COMBINER_F90_INTEGER) return integer(size);
    return basic_type(type);
}

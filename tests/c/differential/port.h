/* The same words for pinc (-DWITH_PINC) and for PnetCDF or the drop-in. */
#ifndef PORT_H
#define PORT_H

#ifdef WITH_PINC
#include <pnetcdf_comm.h>
#define NC(name) ncmpix_##name
#define M(name) PINC_##name
#define TYPE(name) pinc_type_##name
#define COMM(name) pinc_comm_##name
#define INFO(name) pinc_info_##name
#define start_job() (void)0
#define barrier() pinc_comm_barrier(group)
#define end_job() pinc_commux_finalize()
#else
#include <mpi.h>
#include <pnetcdf.h>
#define NC(name) ncmpi_##name
#define M(name) MPI_##name
#define TYPE(name) MPI_Type_##name
#define COMM(name) MPI_Comm_##name
#define INFO(name) MPI_Info_##name
#define start_job() MPI_Init(NULL, NULL)
#define barrier() MPI_Barrier(group)
#define end_job() MPI_Finalize()
#endif

typedef M(Offset) Offset;
typedef M(Datatype) Datatype;

/* The suffix, the C type and the datatype. */
#define NUMBERS(X)                                                                            \
    X(schar, signed char, SIGNED_CHAR) X(uchar, unsigned char, UNSIGNED_CHAR)                 \
    X(short, short, SHORT) X(ushort, unsigned short, UNSIGNED_SHORT) X(int, int, INT)         \
    X(uint, unsigned, UNSIGNED) X(long, long, LONG) X(float, float, FLOAT)                    \
    X(double, double, DOUBLE) X(longlong, long long, LONG_LONG)                               \
    X(ulonglong, unsigned long long, UNSIGNED_LONG_LONG)
#define TYPES(X) X(text, char, CHAR) NUMBERS(X)

#endif

/* The same words for pinc (-DWITH_PINC) and for PnetCDF. */
#ifndef PORT_H
#define PORT_H

#ifdef WITH_PINC
#include <pnetcdf_comm.h>
#define NC(name) ncmpix_##name
#define M(name) PINC_##name
#define TYPE(name) pinc_type_##name
#define start_job(rank, ranks) (pinc_comm_rank(M(COMM_WORLD), rank), pinc_comm_size(M(COMM_WORLD), ranks))
#define barrier() pinc_comm_barrier(M(COMM_WORLD))
#define end_job() pinc_commux_finalize()
#define free_info pinc_info_free
#else
#include <mpi.h>
#include <pnetcdf.h>
#define NC(name) ncmpi_##name
#define M(name) MPI_##name
#define TYPE(name) MPI_Type_##name
#define start_job(rank, ranks) \
    (MPI_Init(NULL, NULL), MPI_Comm_rank(M(COMM_WORLD), rank), MPI_Comm_size(M(COMM_WORLD), ranks))
#define barrier() MPI_Barrier(M(COMM_WORLD))
#define end_job() MPI_Finalize()
#define free_info MPI_Info_free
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

/* What the C side of the Fortran procedures shares. It is compiled twice: for the drop-in, as
 * nfmpi_*, with WITH_MPI; and for libpinc, as nfmpix_*.
 *
 * Fortran passes every argument by its address, and the length of each string after them all. */
#ifndef GLUE_H
#define GLUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef WITH_MPI
#include "internal.h"

typedef MPI_Offset Offset;
typedef MPI_Comm Comm;
typedef MPI_Info Info;
typedef MPI_Datatype Datatype;

#define NF(name) nfmpi_##name##_
#define NC(name) ncmpi_##name
#define FROM_FORTRAN(Kind, handle) Kind##_f2c(handle)
#define TO_FORTRAN(scratch, Kind, handle) Kind##_c2f(handle)
#define Comm_f2c MPI_Comm_f2c
#define Info_f2c MPI_Info_f2c
#define Info_c2f MPI_Info_c2f
#define Datatype_f2c MPI_Type_f2c
#else
#include <pnetcdf_comm.h>

typedef PINC_Offset Offset;
typedef PINC_Comm Comm;
typedef PINC_Info Info;
typedef PINC_Datatype Datatype;
typedef PINC_Decomp Decomp;

#define NF(name) nfmpix_##name##_
#define NC(name) ncmpix_##name
#define FROM_FORTRAN(Kind, handle) ((Kind)(uintptr_t)(handle))
#define TO_FORTRAN(scratch, Kind, handle) handle_number(scratch, handle)
#endif

#pragma GCC visibility push(hidden)

/* Memory for the converted arguments of one call. Where it runs out, an argument becomes null, so
 * that the rank still takes part in the call. */
typedef struct {
    struct Block *blocks;
    size_t used;
    int status;
    max_align_t room[64];
} Scratch;

static inline void begin(Scratch *scratch) {
    scratch->blocks = NULL, scratch->used = 0, scratch->status = NC_NOERR;
}

void *take(Scratch *scratch, size_t count, size_t size);
/* Frees all that was taken, and gives the call's result. */
int finish(Scratch *scratch, int status);

/* 0 if there is no such variable; the call itself then says so. */
int rank_of(int ncid, int varid);
int handle_number(Scratch *scratch, const void *handle);

/* Fortran's arrays as C takes them. `base` is taken off each entry. */
Offset *reversed_offsets(Scratch *scratch, const Offset *entries, int count, int base);
int *reversed_ids(Scratch *scratch, const int *ids, int count);
Offset *from_zero(Scratch *scratch, const Offset *indices, Offset count);
/* The columns of an array (axes, num). */
Offset **reversed_columns(Scratch *scratch, const Offset *entries, int axes, int num, int base);

/* The other way, in place. */
void reverse_offsets(Offset *entries, int count);
void reverse_ids(int *ids, int count);
void count_from_one(int *ids, int count);

/* Without the blanks at its end. */
char *c_text(Scratch *scratch, const char *text, size_t len);
/* Cut to the length, or padded with blanks. */
void set_text(char *text, size_t len, const char *from);

/* Room for any name, and for any value of a hint. */
#define TEXT_ROOM (PINC_MAX_INFO_VAL + 1)

/* An array or a section of one. fortran/src/module.f90.in has the same type. */
typedef struct {
    /* Null if it is empty. */
    char *first;
    /* Along each axis, the item that follows the first; or the first, if there is none. */
    char *next[7];
    int64_t extents[7];
    /* The bytes of an item, which for text is a whole string. */
    int64_t size;
    int rank;
    nc_type type;
} Section;

#pragma GCC visibility pop

#endif

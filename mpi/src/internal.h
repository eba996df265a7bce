/* What the parts of the drop-in share. None of it is exported. Each part uses only those above it. */
#ifndef INTERNAL_H
#define INTERNAL_H

#include <stdbool.h>

#include <pnetcdf.h>

#include "../pinc_mpi.h"

_Static_assert(sizeof(MPI_Offset) == 8 && sizeof(long) == 8, "pinc needs a 64-bit system");

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* library.c */

/* A line on standard error, unless PINC_LOG is off. */
void complain(const char *message);
/* Whether MPI_Init has been called. A program with only sessions has no MPI_COMM_WORLD or _SELF. */
bool has_world(void);
/* These flags for creating, with those of the default format if they name none. */
int with_format(int cmode);

/* wire.c */

/* A new group on a duplicate of `mpi`. Collective. */
int connect_wire(MPI_Comm mpi, PINC_Comm *comm);
/* Tells all peers that MPI_Finalize has begun. */
void end_wires(void);

/* group.c */

/* A new group for one file. Collective. */
int group_for_file(MPI_Comm mpi, PINC_Comm *comm);

/* table.c */

/* What libpinc does not know of an open file. */
typedef struct File {
    struct File *next;
    int ncid;
    /* PINC_COMM_NONE unless the file is in safe mode. */
    PINC_Comm group;
    /* As it was given. */
    char path[];
} File;

void add_file(File *file);
/* Takes a file out of the table, if it is there. */
File *take_file(int ncid);
/* The group of a file that is in safe mode, or else PINC_COMM_NONE. */
PINC_Comm safe_group(int ncid);

/* info.c */

/* pinc's hints for a file of these ranks: PnetCDF's rules, `info`, and PNETCDF_HINTS. */
int hints_for(MPI_Comm comm, MPI_Info info, PINC_Info *hints);

/* basic.c */

/* The basic datatype for a predefined one; PINC_DATATYPE_NULL if it is derived or has none. */
PINC_Datatype basic_type(MPI_Datatype type);
/* The same, also for those of MPI_Type_create_f90_real and _integer. */
PINC_Datatype predefined_type(MPI_Datatype type, int combiner, MPI_Count size);

/* datatype.c */

/* A new layout with the values of a type, moved by `shift` bytes. */
int convert(MPI_Datatype type, MPI_Count shift, PINC_Datatype *layout);

/* memory.c */

/* A buffer as libpinc takes it. If its datatype is no good, `status` says why, and libpinc gets one
 * that it refuses, so that the rank still takes part in the call. */
typedef struct {
    void *address;
    PINC_Datatype type;
    int status;
} Memory;

typedef struct {
    void **addresses;
    PINC_Datatype *types;
    int status;
} Memories;

Memory memory_of(const void *buf, MPI_Datatype type);
Memories memories_of(int count, void *const *bufs, const MPI_Datatype *types);
void free_memories(Memories memories);
/* What a call that got `status` from libpinc returns, if its buffers had the status `own`. */
int explain(int status, int own);

/* safe.c: all but the last do nothing unless the file is in safe mode. */

/* Before and after a collective transfer. All ranks then have the error of any. */
int begin_transfer(int ncid);
int end_transfer(int ncid, int status);
/* Before an attribute is put from `len` values of `size` bytes. */
int same_attribute(int ncid, int varid, const char *name, nc_type xtype, MPI_Offset len,
                   const void *values, size_t size);
/* Waits until all ranks close the file. The calls that they make first fail. */
void await_closing(int ncid);
/* The worst of the ranks' codes. */
int worst(PINC_Comm group, int status);

#endif

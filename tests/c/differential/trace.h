/* What the parts of the differential program share. All ranks draw the same random numbers. */
#ifndef TRACE_H
#define TRACE_H

#include <stdio.h>
#include <string.h>

#include "port.h"

enum { MAX_DIMS = 5, MAX_VARS = 8, MAX_AXES = 3, MAX_LEN = 6, MAX_RECORDS = 6 };
enum { MAX_VALUES = MAX_LEN * MAX_LEN * MAX_LEN };

#define AS_ENUM(suffix, c_type, datatype) T_##suffix,
enum { TYPES(AS_ENUM) TYPE_COUNT };

extern int rank, ranks, nc;
extern int defining, independent, writable;
/* The variables that have been through an enddef. */
extern int stored_vars;
/* Whether the other side is the drop-in, which has PnetCDF's defaults and all of MPI's datatypes. */
extern int drop_in;
extern M(Comm) group;
extern FILE *trace;

int draw(int below);
int one_in(int n);

/* Notes a call and its result. */
int note(const char *call, int status);
#define CALL(name, ...) note(#name, NC(name)(__VA_ARGS__))
/* Adds to the last line, if the call succeeded. */
#define OUTPUT(status, ...)                                                                        \
    ((status) == NC_NOERR || (status) == NC_ERANGE ? fprintf(trace, __VA_ARGS__) : 0)

/* An id that is mostly good. */
int some_nc(void);
int some_var(void);

int type_size(int type);
void store(int type, void *values, int index, long long value);
double load(int type, const void *values, int index);
/* The type in memory that is the same as this one in a file. */
int own_type(nc_type xtype);

void define_something(void);
void attribute_call(void);
void inquire_something(void);

/* A datatype of `len` basic values at `*buffer`, which it may replace by MPI_BOTTOM. */
Datatype some_mpi_type(Datatype basic, int len, void **buffer);

void data_call(void);
void wait_call(void);
void buffer_call(void);
void fill_record(void);
/* Completes or cancels all requests. */
void drain(void);
/* After a close that has cancelled them. */
void forget_requests(void);
/* The variables from `first` on are new, and have just been filled if they are in fill mode. */
void note_filled(int first);
/* Writes each value that nothing has written, so that the files can be compared. */
void write_the_rest(void);

#endif

/* Generated from api/table by `make api`. */
/* What MPI gives a PnetCDF program: groups, hints and datatypes; and decompositions.
 *
 * Each function returns NC_NOERR or an NC_E code. A handle that is stale, or of another kind, is
 * an error. Any object may be freed as soon as the call that took it has returned. */
#ifndef PINC_OBJECTS_H
#define PINC_OBJECTS_H

#include "../pnetcdf_commux.h"

typedef long long PINC_Offset;
typedef struct pinc_comm *PINC_Comm;
typedef struct pinc_info *PINC_Info;
typedef struct pinc_datatype *PINC_Datatype;
typedef struct pinc_decomp *PINC_Decomp;
typedef int (*PINC_WaitHook)(void);

/* The version of these headers. ncmpix_inq_libvers gives that of the library. */
#define PINC_VERSION "0.4.0"
#define PINC_VERSION_MAJOR 0
#define PINC_VERSION_MINOR 4
#define PINC_VERSION_PATCH 0

/* As in pinc 0.2.0, a null group is the world. "No group" is PINC_COMM_NONE. */
#define PINC_COMM_WORLD ((PINC_Comm)0)
#define PINC_COMM_NULL ((PINC_Comm)0)
#define PINC_COMM_SELF ((PINC_Comm)1)
#define PINC_COMM_NONE ((PINC_Comm)2)
#define PINC_INFO_NULL ((PINC_Info)0)
#define PINC_DATATYPE_NULL ((PINC_Datatype)0)
#define PINC_DECOMP_NULL ((PINC_Decomp)0)

#define PINC_SIGNED_CHAR ((PINC_Datatype)1)
#define PINC_CHAR ((PINC_Datatype)2)
#define PINC_SHORT ((PINC_Datatype)3)
#define PINC_INT ((PINC_Datatype)4)
#define PINC_FLOAT ((PINC_Datatype)5)
#define PINC_DOUBLE ((PINC_Datatype)6)
#define PINC_UNSIGNED_CHAR ((PINC_Datatype)7)
#define PINC_UNSIGNED_SHORT ((PINC_Datatype)8)
#define PINC_UNSIGNED ((PINC_Datatype)9)
#define PINC_LONG_LONG ((PINC_Datatype)10)
#define PINC_UNSIGNED_LONG_LONG ((PINC_Datatype)11)
#define PINC_BYTE PINC_UNSIGNED_CHAR
#define PINC_LONG PINC_LONG_LONG
#define PINC_LONG_LONG_INT PINC_LONG_LONG
#define PINC_UNSIGNED_LONG PINC_UNSIGNED_LONG_LONG
#define PINC_OFFSET PINC_LONG_LONG

#define PINC_SUM PINC_COMMUX_SUM
#define PINC_MIN PINC_COMMUX_MIN
#define PINC_MAX PINC_COMMUX_MAX
#define PINC_UNDEFINED (-32766)
#define PINC_ORDER_C 0
#define PINC_ORDER_FORTRAN 1
#define PINC_MAX_INFO_KEY 255
#define PINC_MAX_INFO_VAL 1024
#define PINC_NO_RECORD (-1)

#ifdef __cplusplus
extern "C" {
#endif

/* Groups. The first use of the world joins the job. All but rank, size and backend are collective,
 * and take basic datatypes only. One thread at a time uses a group; give each its own by dup. */
int pinc_comm_rank(PINC_Comm comm, int *rank);
int pinc_comm_size(PINC_Comm comm, int *size);
/* The transport in use, such as "tcp". The text is never freed. */
int pinc_comm_backend(PINC_Comm comm, const char **name);
int pinc_comm_barrier(PINC_Comm comm);
int pinc_comm_bcast(void *buf, PINC_Offset count, PINC_Datatype type, int root, PINC_Comm comm);
/* A null sendbuf, or one equal to recvbuf, reduces in place. */
int pinc_comm_allreduce(const void *sendbuf, void *recvbuf, PINC_Offset count, PINC_Datatype type,
                        PINC_CommuxReduceOp op, PINC_Comm comm);
/* The same over the ranks before this one. Rank 0 gets 0, or the type's greatest or least value. */
int pinc_comm_exscan(const void *sendbuf, void *recvbuf, PINC_Offset count, PINC_Datatype type,
                     PINC_CommuxReduceOp op, PINC_Comm comm);
/* recvbuf gets the `count` values of each rank, in rank order. */
int pinc_comm_allgather(const void *sendbuf, void *recvbuf, PINC_Offset count, PINC_Datatype type,
                        PINC_Comm comm);
/* Ranks of one color form a group, ordered by key. PINC_UNDEFINED gives PINC_COMM_NONE. */
int pinc_comm_split(PINC_Comm comm, int color, int key, PINC_Comm *newcomm);
int pinc_comm_dup(PINC_Comm comm, PINC_Comm *newcomm);
/* Local. It leaves PINC_COMM_NONE; files that are open on the group go on. */
int pinc_comm_free(PINC_Comm *comm);

/* A thread that has waited 100 ms for other ranks calls the hook, and again ten times a second. If
 * it gives nonzero, the call fails and releases the others, as if this rank had left. The hook must
 * not call pinc. There is one for the process; null removes it. Waits within your own transport,
 * and those for output in the background, do not call it. */
int pinc_set_wait_hook(PINC_WaitHook hook);
/* Gives the handler the lines that would go to standard error, as far as PINC_LOG allows them. The
 * level is 1 for a warning, 2 for info and 3 for debug. Any thread may call it, and it must not call
 * pinc. There is one for the process; null removes it. */
typedef void (*PINC_LogHandler)(int level, const char *line);
int pinc_set_log_handler(PINC_LogHandler handler);

/* Gives up an open file on this rank alone, and never waits: for destructors and error paths. Its
 * pending requests are cancelled, an atomic file does not appear, and ranks that need this one get
 * an error. */
int pinc_drop_file(int ncid);

/* Says that values which this rank was to write never reached pinc, and why. An atomic file then
 * fails to close, and the old one stays. For bindings that make checks of their own. Local. */
int pinc_note_failed_write(int ncid, const char *why);

/* ncmpix_enddef, when the next call is a collective put or wait_all. The fill of a new file is left
 * to that call, which does not fill what it writes. */
int pinc_enddef_before_put(int ncid);

/* Four numbers that tell this version of the open file from others: its inode, its time of birth or
 * 0, its length, and when it was last written. Local. */
int pinc_inq_file_version(int ncid, PINC_Offset *version);

/* Copies a whole variable of a netCDF-4 file that is open for reading into one with the same type,
 * chunks, filters and fill value, from `start` on, and compresses nothing again. It must cover whole
 * chunks there, and that file must have one rank. So many processes can compress for one writer. */
int pinc_copy_chunks(int ncid_in, int varid_in, int ncid_out, int varid_out,
                     const PINC_Offset *start);

/* Waits for all that this process is writing in the background, as exit does. Failures stay, for
 * the calls that report them. Local. */
int pinc_await_background(void);

/* This thread's last failure, for a binding to another language: the message without the name of
 * the function, which lasts until the next failure, and the errno that caused it on any rank, or 0.
 * */
int pinc_inq_last_error(const char **message, int *os_error);

/* Hints. A value is cut to valuelen bytes, with a NUL after those; flag tells if it is there. */
int pinc_info_create(PINC_Info *info);
int pinc_info_dup(PINC_Info info, PINC_Info *newinfo);
int pinc_info_set(PINC_Info info, const char *key, const char *value);
/* Sets each hint of "key=value;key=value", but those that have no value or are too long. */
int pinc_info_parse(PINC_Info info, const char *list);
int pinc_info_get(PINC_Info info, const char *key, int valuelen, char *value, int *flag);
int pinc_info_get_nkeys(PINC_Info info, int *nkeys);
int pinc_info_get_nthkey(PINC_Info info, int n, char *key);
int pinc_info_delete(PINC_Info info, const char *key);
int pinc_info_free(PINC_Info *info);

/* Layouts of values in memory, with the meaning of MPI's. They need no commit. */
int pinc_type_contiguous(int count, PINC_Datatype oldtype, PINC_Datatype *newtype);
int pinc_type_vector(int count, int blocklength, int stride, PINC_Datatype oldtype,
                     PINC_Datatype *newtype);
int pinc_type_indexed(int count, const int *blocklengths, const int *displacements,
                      PINC_Datatype oldtype, PINC_Datatype *newtype);
int pinc_type_create_subarray(int ndims, const int *sizes, const int *subsizes, const int *starts,
                              int order, PINC_Datatype oldtype, PINC_Datatype *newtype);
/* These three count in bytes. All the types of a struct must have one basic type. Values that are
 * not a whole number of values apart, as in a packed struct, are transferred through a copy. */
int pinc_type_create_hvector(PINC_Offset count, PINC_Offset blocklength, PINC_Offset stride,
                             PINC_Datatype oldtype, PINC_Datatype *newtype);
int pinc_type_create_struct(PINC_Offset count, const PINC_Offset *blocklengths,
                            const PINC_Offset *displacements, const PINC_Datatype *types,
                            PINC_Datatype *newtype);
int pinc_type_create_resized(PINC_Datatype oldtype, PINC_Offset lb, PINC_Offset extent,
                             PINC_Datatype *newtype);
/* An array section of Fortran: items of `size` bytes, with the strides in bytes and the fastest axis
 * first. It stands for the array that has those items in a row, so a call may use fewer than all. A
 * basic layout gives the type of the values; any other picks values from that array. */
int pinc_type_create_section(int ndims, const PINC_Offset *extents, const PINC_Offset *strides,
                             PINC_Offset size, PINC_Datatype layout, PINC_Datatype *newtype);
int pinc_type_commit(PINC_Datatype *type);
int pinc_type_size(PINC_Datatype type, int *size);
int pinc_type_free(PINC_Datatype *type);

/* This rank's share of an array, sorted once and used for any variable of that shape: runs of
 * row-major indices, in the order of their values in memory. Null lengths are all 1. Local. */
int pinc_decomp_create(int ndims, const PINC_Offset *shape, PINC_Offset nruns,
                       const PINC_Offset *offsets, const PINC_Offset *lengths, PINC_Decomp *decomp);
int pinc_decomp_free(PINC_Decomp *decomp);

/* Transfers such a share. With a record, the variable has one more dimension in front; otherwise
 * give PINC_NO_RECORD. The buffer and the request are as in ncmpix_iput_vara. */
int pinc_put_decomp_all(int ncid, int varid, PINC_Decomp decomp, PINC_Offset record,
                        const void *buf, PINC_Offset bufcount, PINC_Datatype buftype);
int pinc_get_decomp_all(int ncid, int varid, PINC_Decomp decomp, PINC_Offset record, void *buf,
                        PINC_Offset bufcount, PINC_Datatype buftype);
int pinc_iput_decomp(int ncid, int varid, PINC_Decomp decomp, PINC_Offset record, const void *buf,
                     PINC_Offset bufcount, PINC_Datatype buftype, int *request);
int pinc_iget_decomp(int ncid, int varid, PINC_Decomp decomp, PINC_Offset record, void *buf,
                     PINC_Offset bufcount, PINC_Datatype buftype, int *request);

#ifdef __cplusplus
}
#endif
#endif

/* Generated from api/table by `make api`. */
/* The job: start-up, small messages and plain shared files. This is the interface of pinc 0.2.0.
 *
 * Each function returns one of the three results below. A NetCDF program need not start the job: its
 * first create or open joins it. */
#ifndef PNETCDF_COMMUX_H
#define PNETCDF_COMMUX_H

#include <stdint.h>

#define PINC_COMMUX_SUCCESS 0
#define PINC_COMMUX_ERR_RUNTIME (-1) /* not initialised, or the transport or the OS failed */
#define PINC_COMMUX_ERR_ARG (-2) /* a bad argument or environment variable */

typedef enum PINC_CommuxReduceOp {
    PINC_COMMUX_SUM = 0,
    PINC_COMMUX_MIN = 1,
    PINC_COMMUX_MAX = 2
} PINC_CommuxReduceOp;

#ifdef __cplusplus
extern "C" {
#endif

/* What failed last in this thread, in any function of libpinc, and on which rank. It is never
 * null, is empty after a good init or finalize, and lasts until the thread's next failure. */
const char *pinc_commux_last_error(void);

/* Joins the job; collective. A null, empty or "commux" backend means PINC_BACKEND. The method is
 * null, "env://", "tcp://host:port" or "file:///path". A negative rank or size comes from the
 * launcher, or from RANK or WORLD_SIZE. */
int pinc_commux_init(const char *backend, const char *init_method, int rank, int world_size);
int pinc_commux_init_env(const char *backend);
/* Leaves the job; collective. It succeeds when not initialised, and init may follow. */
int pinc_commux_finalize(void);

int pinc_commux_rank(int *rank);
int pinc_commux_size(int *size);
int pinc_commux_barrier(void);
int pinc_commux_allreduce_int64(int64_t value, PINC_CommuxReduceOp op, int64_t *result);

/* Messages match by source and tag, in order. A send of up to 64 KiB does not wait. */
int pinc_commux_send_int64(int64_t value, int dst, int tag);
int pinc_commux_recv_int64(int src, int tag, int64_t *value);
int pinc_commux_send_bytes(const void *data, int64_t nbytes, int dst, int tag);
int pinc_commux_recv_bytes(void *data, int64_t nbytes, int src, int tag);

/* Open (with the flags and mode of open(2)), sync and close are collective, and fail on all ranks
 * if on any. A write is local, and writes all of its bytes. */
int pinc_commux_file_open(const char *path, int flags, int mode, int64_t *handle);
int pinc_commux_file_pwrite(int64_t handle, const void *data, int64_t nbytes, int64_t offset);
int pinc_commux_file_sync(int64_t handle);
int pinc_commux_file_close(int64_t handle);

#ifdef __cplusplus
}
#endif
#endif

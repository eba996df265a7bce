/* A make-believe accelerator, on which the doubles of the vendors' libraries stand. It is strict:
 * a call that breaks a vendor's rule prints "double: VIOLATION" and ends the process.
 *
 *   DOUBLE_FOLDER   where ranks leave their messages, as files
 *   DOUBLE_DEVICES  how many devices there are; 8 by default
 *   DOUBLE_FAIL     FUNCTION:N:WHAT. From its Nth call on, the function returns the code WHAT;
 *                   or with "die" kills the process, or with "hang" never returns.
 *   DOUBLE_CHIP     310P, which has no broadcast, send, receive or batch
 *   NCCL_COMM_BLOCKING  if set, calls of NCCL return before they take effect
 *   DOUBLE_TORCH    if set, PyTorch has started the runtime first, and needs it until the end
 *
 * Each function is named on standard error at its first call, and at exit what is left over. */
#include <stddef.h>
#include <stdint.h>

#define ID_BYTES 64
#define MOST_RANKS 16

void violation(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
#define RULE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

/* Begins each function of a vendor: no two calls overlap, and failures are injected. */
int enter(const char *function);
void leave(int *);
#define ENTER                                                                                      \
    __attribute__((cleanup(leave))) int injected = enter(__func__);                                \
    if (injected) return injected

/* Devices count their users, and each thread has a current one. */
extern int runtime_users, comms;
/* How many more looks find a call of NCCL in progress. */
extern int unsettled;
extern _Thread_local int current_device;
int device_count(void);
void retain_device(int device);
void release_device(int device);

/* The host cannot touch an address on the device. `reach` gives the bytes behind one. */
void *allocate(size_t len);
void deallocate(void *address);
char *reach(const void *address, size_t len);
void require_idle(const void *address);

typedef struct Stream Stream;
typedef struct Comm Comm;
Stream *create_stream(void);
void destroy_stream(Stream *stream, int by_force);
void abort_stream(Stream *stream);
/* Work runs only in here. It tells whether all is done, after waiting that long (-1: for ever). */
int synchronize(Stream *stream, int milliseconds);

void new_id(char *id);
/* Waits for all ranks. Null if two of them have the same device. */
Comm *create_comm(const char *id, int rank, int size);
void destroy_comm(Comm *comm, int by_force);
int rank_in(Comm *comm);
int size_of(Comm *comm);

/* Work is built from copies and messages, all of which make progress together. Ranks must agree on
 * the label and the length of each message, and a send waits for its receive. */
void begin_work(Stream *stream, Comm *comm);
void add_copy(void *to, const void *from, size_t len);
void add_message(const char *label, int sends, int peer, const void *address, size_t len);
void add_broadcast(const void *from, void *to, size_t len, int root);
void add_allgather(const void *from, void *to, size_t len);

/* Checks that end the job with the line that failed. They need only PnetCDF's interface. */
#include <pnetcdf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks;

static inline void expect(int holds, const char *what, const char *got, const char *file,
                          int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: rank %d: %s %s\n", file, line, rank, what, got);
    exit(1);
}

static inline void expect_code(int got, int code, const char *call, const char *file, int line) {
    expect(got == code, call, ncmpi_strerrno(got), file, line);
}

static inline void start_job(int threads) {
    int given;
    MPI_Init_thread(NULL, NULL, threads, &given);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    expect(given >= threads, "this MPI lacks threads", "", __FILE__, __LINE__);
}

#define CHECK(condition) expect(!!(condition), #condition, "", __FILE__, __LINE__)
#define FAILS(call, code) expect_code(call, code, #call, __FILE__, __LINE__)
#define OK(call) FAILS(call, NC_NOERR)
#define AT(...) ((MPI_Offset[]){__VA_ARGS__})

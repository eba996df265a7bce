/* differential SEED FORMAT CALLS FOLDER GROUPS DROP_IN
 *
 * The ranks split into GROUPS, and each works in FOLDER/GROUP. It makes random calls, valid and
 * not, and writes each with its results to trace.RANK. Built against pinc and against PnetCDF, it
 * must write the same traces and the same out.nc. Where docs/differences.md lists a difference, it
 * steers around it, and says "listed". The drop-in has fewer: for it, DROP_IN is the minor
 * version of the PnetCDF that it is compared with, and otherwise 0. */
#define _POSIX_C_SOURCE 200809L
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace.h"

int rank, ranks, nc, defining, independent, writable, drop_in;
M(Comm) group;
FILE *trace;
static uint64_t state;
int stored_vars;

int draw(int below) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (uint64_t)below);
}

int one_in(int n) { return draw(n) == 0; }

int note(const char *call, int status) {
    fprintf(trace, "\n%s %s", call, NC(strerrno)(status));
    return status;
}

int some_nc(void) { return one_in(60) ? -7 : nc; }

int some_var(void) {
    int vars = 0;
    NC(inq_nvars)(nc, &vars);
    return vars == 0 || one_in(15) ? (int[]){NC_GLOBAL, vars, -2}[draw(3)] : draw(vars);
}

#define SIZE(suffix, c_type, datatype) sizeof(c_type),
int type_size(int type) { return (int[]){TYPES(SIZE)}[type]; }

#define STORE(suffix, c_type, datatype)                                                            \
    if (type == T_##suffix) ((c_type *)values)[index] = (c_type)value;
void store(int type, void *values, int index, long long value) {
    /* listed: a float of exactly 2^64 */
    if (type == T_ulonglong && value < 0) value *= -1000000;
    TYPES(STORE)
}

#define LOAD(suffix, c_type, datatype)                                                             \
    if (type == T_##suffix) return (double)((const c_type *)values)[index];
double load(int type, const void *values, int index) {
    /* listed: the fill value of a long */
    if (type == T_long && ((const long *)values)[index] == NC_FILL_INT64) return NC_FILL_INT;
    TYPES(LOAD)
    abort();
}

int own_type(nc_type xtype) {
    static const int types[] = {T_schar, T_text,   T_short, T_int,      T_float,    T_double,
                                T_uchar, T_ushort, T_uint,  T_longlong, T_ulonglong};
    return xtype >= NC_BYTE && xtype <= NC_UINT64 ? types[xtype - 1] : T_int;
}

static void defined(int status) {
    if (status != NC_NOERR) return;
    defining = independent = 0;
    note_filled(stored_vars);
    NC(inq_nvars)(nc, &stored_vars);
}

/* With a group and hints that are freed at once. */
static void start_file(int creates, int mode) {
    static const char *keys[] = {"nc_header_align_size", "nc_var_align_size",
                                 "nc_record_align_size", "cb_nodes", "of_no_library"};
    const char *path = drop_in && one_in(2) ? "ufs:out.nc" : "out.nc";
    M(Comm) comm;
    M(Info) info;
    COMM(dup)(group, &comm), INFO(create)(&info);
    for (int i = 0; drop_in && i < 5; i++)
        if (one_in(5)) INFO(set)(info, keys[i], (const char *[]){"1", "30", "256"}[draw(3)]);
    if (creates ? CALL(create, comm, path, mode, info, &nc)
                : CALL(open, comm, path, mode, info, &nc))
        exit(1);
    COMM(free)(&comm), INFO(free)(&info);
}

static void reopen(int mode, int aborting) {
    if (!drop_in || aborting) drain(); /* listed: close completes pending puts */
    if (defining && (!aborting || stored_vars == 0)) defined(CALL(enddef, nc));
    if (aborting) CALL(abort, nc);
    else CALL(close, nc);
    forget_requests();
    CALL(sync, nc);
    barrier();
    CALL(create, group, "out.nc", NC_NOCLOBBER, M(INFO_NULL), &nc);
    start_file(0, mode);
    defining = independent = 0;
    writable = mode == NC_WRITE;
}

static void change_mode(void) {
    switch (draw(defining ? 9 : 16)) {
    case 0:
    case 1:
    case 2:
    case 3: defined(CALL(enddef, some_nc())); break;
    case 4: {
        int room = one_in(5) ? -1 : 4 * draw(100), alignment = 4 << draw(8), gap = 4 * draw(20);
        defined(CALL(_enddef, some_nc(), room, alignment, gap, 4 << draw(4)));
        break;
    }
    case 5: CALL(sync, some_nc()); break;
    case 6:
        CALL(sync_numrecs, some_nc());
        CALL(flush, some_nc());
        break;
    case 7:
    case 8:
    case 9: independent |= CALL(begin_indep_data, some_nc()) == NC_NOERR; break;
    case 10:
    case 11: independent &= CALL(end_indep_data, some_nc()) != NC_NOERR; break;
    case 12:
    case 13:
        if (drop_in == 14) break; /* PnetCDF 1.14 can misplace records when their size changes */
        if (CALL(redef, some_nc()) == NC_NOERR) defining = 1, independent = 0;
        break;
    default: {
        int mode = one_in(4) ? NC_NOWRITE : NC_WRITE;
        reopen(mode, one_in(4));
    }
    }
    if (defining && stored_vars > 0 && one_in(40)) reopen(NC_WRITE, 1);
}

static void file_call(void) {
    int found = 0, other, status;
    switch (draw(7)) {
    case 0:
        CALL(open, group, one_in(2) ? "absent.nc" : "", NC_NOWRITE, M(INFO_NULL), &other);
        break;
    case 1: CALL(open, group, "junk", NC_NOWRITE, M(INFO_NULL), &other); break;
    case 2:
        CALL(create, group, "bad.nc", NC_64BIT_DATA | NC_64BIT_OFFSET, M(INFO_NULL),
             &other);
        break;
    case 3: CALL(delete, "absent.nc", M(INFO_NULL)); break;
    case 4:
        status = CALL(inq_file_format, one_in(2) ? "absent.nc" : "junk", &found);
        OUTPUT(status, " %d", found);
        break;
    case 5:
        status = CALL(inq_files_opened, &found, NULL);
        OUTPUT(status, " %d", found);
        break;
    default: /* listed: the default format */
        CALL(set_default_format, (int[]){1, 2, 5}[draw(3)], NULL);
        CALL(set_default_format, 9, NULL);
        status = CALL(inq_default_format, &found);
        OUTPUT(status, " %d", found);
        CALL(create, group, "other.nc", NC_CLOBBER, M(INFO_NULL), &other);
        status = CALL(inq_format, other, &found);
        OUTPUT(status, " %d", found);
        /* listed: an attribute of a type that the other format lacks */
        if (NC(inq_atttype)(nc, NC_GLOBAL, "text", &found) || found <= NC_DOUBLE)
            CALL(copy_att, nc, NC_GLOBAL, "text", other, NC_GLOBAL);
        CALL(abort, other);
        barrier();
        fprintf(trace, " %d", access("other.nc", F_OK));
        barrier();
    }
}

int main(int argc, char **argv) {
    if (argc != 7 || chdir(argv[4])) return 2;
    start_job();
    COMM(rank)(M(COMM_WORLD), &rank);
    int color = rank % atoi(argv[5]);
    COMM(split)(M(COMM_WORLD), color, -rank, &group);
    COMM(rank)(group, &rank), COMM(size)(group, &ranks);
    char name[32];
    sprintf(name, "%d", color);
    mkdir(name, 0777);
    if (chdir(name)) return 2;
    sprintf(name, "trace.%d", rank);
    trace = fopen(name, "w");
    setvbuf(trace, NULL, _IOLBF, 0);
    state = (uint64_t)atoi(argv[1]) + 1000003 * color, drop_in = atoi(argv[6]);
    if (rank == 0) {
        FILE *junk = fopen("junk", "w");
        fprintf(junk, "%100s", "no NetCDF here");
        fclose(junk);
    }

    fprintf(trace, "%d", *NC(inq_libvers)() && *NC(strerror)(NC_EEDGE));
    int format = atoi(argv[2]), flag = format == 5   ? NC_64BIT_DATA
                                       : format == 2 ? NC_64BIT_OFFSET
                                                     : 0;
    if (!drop_in) CALL(set_default_format, NC_FORMAT_CLASSIC, NULL);
    start_file(1, flag);
    defining = writable = 1;
    for (int i = 0; i < 12; i++) define_something();

    for (int calls = atoi(argv[3]); calls > 0; calls--) {
        int kind = draw(100);
        if (kind < (defining ? 25 : 4)) define_something();
        else if (kind < (defining ? 45 : 12)) attribute_call();
        else if (kind < (defining ? 60 : 22)) inquire_something();
        else if (kind < (defining ? 75 : 28)) change_mode();
        else if (kind < 86) data_call();
        else if (kind < 93) wait_call();
        else if (kind < 96) buffer_call();
        else if (kind < 99) fill_record();
        else file_call();
    }
    reopen(NC_WRITE, 0);
    write_the_rest();
    CALL(close, nc);
    fputs("\n", trace);
    fclose(trace);
    COMM(free)(&group);
    end_job();
    return 0;
}

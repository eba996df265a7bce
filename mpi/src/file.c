/* Opening and closing. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* Without the names of MPI-IO's drivers in front. Any other colon is part of the path. */
static const char *plain(const char *path) {
    static const char *const prefixes[] = {
        "ufs:",   "nfs:",  "xfs:", "lustre:",  "gpfs:",  "panfs:",
        "pvfs2:", "daos:", "ime:", "quobyte:", "testfs:"};
    for (size_t i = 0; path && i < LENGTH(prefixes); i++)
        if (!strncmp(path, prefixes[i], strlen(prefixes[i]))) return path + strlen(prefixes[i]);
    return path;
}

typedef int Opener(PINC_Comm, const char *, int, PINC_Info, int *);

/* Rank 0's mode counts. A rank with another is told so by `differs`, but has the file open. */
static int open_with(Opener *opener, int differs, MPI_Comm comm, const char *path, int mode,
                     MPI_Info info, int *ncid) {
    PINC_Comm group;
    PINC_Info hints = PINC_INFO_NULL;
    int status = group_for_file(comm, &group);
    if (status) return status;

    const char *setting = getenv("PNETCDF_SAFE_MODE");
    struct {
        int mode, is_safe;
    } root = {mode, setting && *setting != '0'};
    File *file = malloc(sizeof *file + (path ? strlen(path) : 0) + 1);
    int own = file ? hints_for(comm, info, &hints) : NC_ENOMEM;
    status = pinc_comm_bcast(&root, sizeof root, PINC_BYTE, 0, group);
    /* With no path, a rank takes part and fails the call on all. */
    if (!status) status = opener(group, own ? NULL : plain(path), root.mode, hints, ncid);
    if (hints) pinc_info_free(&hints);
    if (status || !root.is_safe) pinc_comm_free(&group);
    if (status) {
        free(file);
        return own ? own : status;
    }

    file->ncid = *ncid, file->group = group;
    strcpy(file->path, path);
    add_file(file);
    status = mode == root.mode ? NC_NOERR : differs;
    return root.is_safe ? worst(group, status) : status;
}

int ncmpi_create(MPI_Comm comm, const char *path, int cmode, MPI_Info info, int *ncid) {
    return open_with(ncmpix_create, NC_EMULTIDEFINE_CMODE, comm, path, with_format(cmode), info,
                     ncid);
}

int ncmpi_open(MPI_Comm comm, const char *path, int omode, MPI_Info info, int *ncid) {
    return open_with(ncmpix_open, NC_EMULTIDEFINE_OMODE, comm, path, omode, info, ncid);
}

static void forget(int ncid) {
    await_closing(ncid);
    File *file = take_file(ncid);
    if (file && file->group != PINC_COMM_NONE) pinc_comm_free(&file->group);
    free(file);
}

int ncmpi_close(int ncid) {
    forget(ncid);
    int status = ncmpix_close(ncid);
    /* Few programs look at the result of a close, and this one means that data is missing. */
    if (status == NC_EPENDING) complain(pinc_commux_last_error());
    return status;
}

int ncmpi_abort(int ncid) {
    forget(ncid);
    return ncmpix_abort(ncid);
}

int ncmpi_delete(const char *path, MPI_Info info) {
    (void)info;
    return ncmpix_delete(plain(path), PINC_INFO_NULL);
}

int ncmpi_inq_file_format(const char *path, int *format) {
    return ncmpix_inq_file_format(plain(path), format);
}

/* The open files. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static File *files;
static atomic_int safe_files;

/* The file's place in the list, or the end of that. It needs the lock. */
static File **find(int ncid) {
    File **place = &files;
    while (*place && (*place)->ncid != ncid) place = &(*place)->next;
    return place;
}

PINC_Comm safe_group(int ncid) {
    if (safe_files == 0) return PINC_COMM_NONE;
    pthread_mutex_lock(&lock);
    File *file = *find(ncid);
    PINC_Comm group = file ? file->group : PINC_COMM_NONE;
    pthread_mutex_unlock(&lock);
    return group;
}

void add_file(File *file) {
    pthread_mutex_lock(&lock);
    file->next = files, files = file;
    pthread_mutex_unlock(&lock);
    safe_files += file->group != PINC_COMM_NONE;
}

File *take_file(int ncid) {
    pthread_mutex_lock(&lock);
    File **place = find(ncid), *file = *place;
    if (file) *place = file->next;
    pthread_mutex_unlock(&lock);
    safe_files -= file && file->group != PINC_COMM_NONE;
    return file;
}

int ncmpi_inq_path(int ncid, int *pathlen, char *path) {
    pthread_mutex_lock(&lock);
    File *file = *find(ncid);
    if (file && pathlen) *pathlen = (int)strlen(file->path);
    if (file && path) strcpy(path, file->path);
    pthread_mutex_unlock(&lock);
    return file ? NC_NOERR : ncmpix_inq_path(ncid, pathlen, path);
}

/* Calls that concern no file. */
#define _POSIX_C_SOURCE 200809L
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "internal.h"

/* libpinc has a default of its own, for ncmpix_create. */
static atomic_int default_format = NC_FORMAT_CLASSIC;

void complain(const char *message) {
    const char *level = getenv("PINC_LOG");
    if (level && (!strcasecmp(level, "off") || !strcasecmp(level, "error"))) return;
    fprintf(stderr, "pinc: %s\n", message);
}

bool has_world(void) {
    int started;
    MPI_Initialized(&started);
    return started;
}

int with_format(int cmode) {
    int format = default_format;
    if (cmode & (NC_64BIT_OFFSET | NC_64BIT_DATA | NC_CLASSIC_MODEL | NC_NETCDF4)) return cmode;
    if (format == NC_FORMAT_CLASSIC) return cmode | NC_CLASSIC_MODEL;
    if (format == NC_FORMAT_NETCDF4) return cmode | NC_NETCDF4;
    if (format == NC_FORMAT_NETCDF4_CLASSIC) return cmode | NC_NETCDF4 | NC_CLASSIC_MODEL;
    return cmode | (format == NC_FORMAT_CDF2 ? NC_64BIT_OFFSET : NC_64BIT_DATA);
}

int ncmpi_set_default_format(int format, int *old_format) {
    if (old_format) *old_format = default_format;
    if (format < NC_FORMAT_CLASSIC || format > NC_FORMAT_CDF5) return NC_EINVAL;
    default_format = format;
    return NC_NOERR;
}

int ncmpi_inq_default_format(int *format) {
    if (!format) return NC_EINVAL;
    *format = default_format;
    return NC_NOERR;
}

/* Programs read the version from the front. */
const char *ncmpi_inq_libvers(void) { return PNETCDF_VERSION " of pinc " PINC_MPI_VERSION; }

const char *ncmpi_strerror(int err) { return err > 0 ? strerror(err) : ncmpix_strerror(err); }

#define NOT_SUPPORTED(name, Buffer, writes)                                                        \
    int name(int ncid, int varid, MPI_Datatype filetype, Buffer *buf, MPI_Offset bufcount,         \
             MPI_Datatype buftype) {                                                               \
        (void)ncid, (void)varid, (void)filetype, (void)buf, (void)bufcount, (void)buftype;         \
        if (writes) pinc_note_failed_write(ncid, #name " is not supported");                       \
        return NC_ENOTSUPPORT;                                                                     \
    }

NOT_SUPPORTED(ncmpi_put_vard, const void, true)
NOT_SUPPORTED(ncmpi_put_vard_all, const void, true)
NOT_SUPPORTED(ncmpi_get_vard, void, false)
NOT_SUPPORTED(ncmpi_get_vard_all, void, false)

/* MPI_Info, both ways. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* As in MPI, a hint that cannot be used is left out: libpinc refuses only those too long. */
static int add_info(PINC_Info hints, MPI_Info info) {
    char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1];
    int count = 0, found;
    if (info != MPI_INFO_NULL && MPI_Info_get_nkeys(info, &count)) return NC_EMPI;
    for (int i = 0; i < count; i++) {
        if (MPI_Info_get_nthkey(info, i, key)) return NC_EMPI;
#if MPI_VERSION >= 4
        if (MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found)) return NC_EMPI;
#else
        if (MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found)) return NC_EMPI;
#endif
        if (found) pinc_info_set(hints, key, value);
    }
    return NC_NOERR;
}

/* It wins over an MPI_Info, also where that has the other key for the same alignment. */
static int add_variable(PINC_Info hints, const char *variable) {
    if (strstr(variable, "nc_header_align_size")) pinc_info_delete(hints, "nc_var_align_size");
    return pinc_info_parse(hints, variable);
}

int hints_for(MPI_Comm comm, MPI_Info info, PINC_Info *hints) {
    int size, all = 0, status = pinc_info_create(hints);
    if (status) return status;
    pinc_info_set(*hints, "pnetcdf_rules", "true");
    /* The cores that look idle to a sub-group are those of the other ranks. */
    MPI_Comm_size(comm, &size);
    if (has_world()) MPI_Comm_size(MPI_COMM_WORLD, &all);
    if (size < all) pinc_info_set(*hints, "threads", "1");
    status = add_info(*hints, info);
    const char *variable = getenv("PNETCDF_HINTS");
    return status || !variable ? status : add_variable(*hints, variable);
}

/* MPI would end the program for a text that is empty or too long. */
static bool fits(const char *text, size_t limit) { return *text && strlen(text) < limit; }

int ncmpi_inq_file_info(int ncid, MPI_Info *info_used) {
    char key[PINC_MAX_INFO_KEY + 1], value[PINC_MAX_INFO_VAL + 1];
    PINC_Info hints;
    int count = 0, status = ncmpix_inq_file_info(ncid, info_used ? &hints : NULL);
    if (status || !info_used) return status;
    if (MPI_Info_create(info_used)) status = NC_EMPI;
    else pinc_info_get_nkeys(hints, &count);
    for (int i = 0; i < count; i++) {
        pinc_info_get_nthkey(hints, i, key);
        pinc_info_get(hints, key, PINC_MAX_INFO_VAL, value, NULL);
        if (fits(key, MPI_MAX_INFO_KEY) && fits(value, MPI_MAX_INFO_VAL))
            MPI_Info_set(*info_used, key, value);
    }
    pinc_info_free(&hints);
    return status;
}

int ncmpi_get_file_info(int ncid, MPI_Info *info_used) {
    return ncmpi_inq_file_info(ncid, info_used);
}

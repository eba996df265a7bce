/* Ends the program if a call fails. The other ranks then get an error that names this one. */
#include <pnetcdf_comm.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
    if (status == NC_NOERR) return;
    fprintf(stderr, "%s\n", pinc_commux_last_error());
    exit(1);
}

/* For MPI programs that call ncmpix_*. It is in libpinc-mpi; see `pkg-config pinc-mpi`. */
#ifndef PINC_MPI_H
#define PINC_MPI_H

#include <mpi.h>

#include <pnetcdf_comm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A group with the ranks of an intra-communicator, which talks through a duplicate of it, so `mpi`
 * may be freed at once. Collective. Free the group with pinc_comm_free. Close its files before
 * MPI_Finalize.
 *
 * Its files and sub-groups may be used from several threads only under MPI_THREAD_MULTIPLE. */
int pinc_comm_from_mpi(MPI_Comm mpi, PINC_Comm *comm);

#ifdef __cplusplus
}
#endif
#endif

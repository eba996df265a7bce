! The module of conda-forge's MPICH is for a newer gfortran than Debian's. This one is found first.
module mpi
  include "mpif.h"
end module

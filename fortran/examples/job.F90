! All that differs between a build with MPI (-DWITH_MPI) and one without. A program that uses this
! module has PnetCDF's names in both.
module job
  use, intrinsic :: iso_fortran_env, only: error_unit, int64
#ifdef WITH_MPI
  use mpi, world => MPI_COMM_WORLD, no_hints => MPI_INFO_NULL
  use pnetcdf
#else
  use pnetcdf_comm, world => pinc_comm_world, no_hints => pinc_info_null, &
    nf90mpi_create => nf90mpix_create, nf90mpi_open => nf90mpix_open, &
    nf90mpi_def_dim => nf90mpix_def_dim, nf90mpi_def_var => nf90mpix_def_var, &
    nf90mpi_put_att => nf90mpix_put_att, nf90mpi_get_att => nf90mpix_get_att, &
    nf90mpi_enddef => nf90mpix_enddef, nf90mpi_inq_varid => nf90mpix_inq_varid, &
    nf90mpi_put_var_all => nf90mpix_put_var_all, nf90mpi_get_var_all => nf90mpix_get_var_all, &
    nf90mpi_iput_var => nf90mpix_iput_var, nf90mpi_iget_var => nf90mpix_iget_var, &
    nf90mpi_wait_all => nf90mpix_wait_all, nf90mpi_close => nf90mpix_close, &
    nf90mpi_strerror => nf90mpix_strerror, nf90mpi_unlimited => nf90mpix_unlimited
#endif
  implicit none
  integer, protected :: rank, ranks

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status == nf90_noerr) return
    write (error_unit, "(a)") trim(nf90mpi_strerror(status))
    error stop 1
  end subroutine

#ifdef WITH_MPI
  subroutine start_job
    integer :: status
    call MPI_Init(status)
    call MPI_Comm_rank(world, rank, status)
    call MPI_Comm_size(world, ranks, status)
  end subroutine

  function sum_over_ranks(own) result(total)
    real(8), intent(in) :: own(:, :)
    real(8) :: total(size(own, 1), size(own, 2))
    integer :: status
    call MPI_Allreduce(own, total, size(own), MPI_REAL8, MPI_SUM, world, status)
  end function

  subroutine end_job
    integer :: status
    call MPI_Finalize(status)
  end subroutine
#else
  subroutine start_job
    call check(pinc_comm_rank(world, rank))
    call check(pinc_comm_size(world, ranks))
  end subroutine

  function sum_over_ranks(own) result(total)
    real(8), intent(in) :: own(:, :)
    real(8) :: total(size(own, 1), size(own, 2))
    call check(pinc_comm_allreduce(own, total, size(own, kind=int64), pinc_real8, pinc_sum, world))
  end function

  subroutine end_job
  end subroutine
#endif
end module

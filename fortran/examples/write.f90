! Each rank writes its own rows of a field to out.nc, for three time steps.
program write_field
  use, intrinsic :: iso_fortran_env, only: error_unit, int64
  use pnetcdf_comm
  implicit none
  integer, parameter :: nx = 4, rows = 2
  integer :: rank, ranks, nc, dims(3), temp, step
  real(8) :: field(0:nx + 1, 0:rows + 1) ! with a halo

  call check(pinc_comm_rank(pinc_comm_world, rank))
  call check(pinc_comm_size(pinc_comm_world, ranks))

  call check(nf90mpix_create(pinc_comm_world, "out.nc", nf90_clobber, pinc_info_null, nc))
  call check(nf90mpix_def_dim(nc, "x", int(nx, int64), dims(1)))
  call check(nf90mpix_def_dim(nc, "y", int(rows * ranks, int64), dims(2)))
  call check(nf90mpix_def_dim(nc, "time", nf90mpix_unlimited, dims(3)))
  call check(nf90mpix_def_var(nc, "temp", nf90_float, dims, temp))
  call check(nf90mpix_put_att(nc, temp, "units", "K"))
  call check(nf90mpix_enddef(nc))

  do step = 1, 3
    field = 280 + 10 * step + rank
    call check(nf90mpix_put_var_all(nc, temp, field(1:nx, 1:rows), &
                                    start=[integer(int64) :: 1, rows * rank + 1, step]))
  end do
  call check(nf90mpix_close(nc))

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status == nf90_noerr) return
    write (error_unit, "(a)") nf90mpix_last_error()
    error stop 1
  end subroutine
end program

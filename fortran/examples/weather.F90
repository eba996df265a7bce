! A warm spot drifts east on a periodic grid, and spreads. Each rank has a band of rows, with a halo.
!
!   weather start     runs 20 steps, and writes history.nc and restart.nc
!   weather restart   goes on from there for 20 more, on any number of ranks
program weather
  use job
  implicit none
  integer, parameter :: nx = 48, ny = 36, steps = 20, steps_per_record = 5
  real(8), allocatable, target :: temp(:, :)
  integer :: south, north, step, history
  character(len=8) :: mode

  call start_job
  south = ny * rank / ranks + 1
  north = ny * (rank + 1) / ranks
  allocate (temp(0:nx + 1, south - 1:north + 1))
  call get_command_argument(1, mode)
  if (mode == "restart") then
    call read_restart
    call check(nf90mpi_open(world, "history.nc", nf90_write, no_hints, history))
  else
    call initialise
    call create_history
  end if

  do
    call advance
    if (mod(step, steps_per_record) == 0) call write_history
    if (mod(step, steps) == 0) exit
  end do
  call check(nf90mpi_close(history))
  call write_restart
  call end_job

contains

  subroutine initialise
    integer :: x, y
    step = 0
    do concurrent(x=1:nx, y=south:north)
      temp(x, y) = 280 + 20 / (1 + ((x - 12)**2 + (y - 18)**2) / 25d0)
    end do
  end subroutine

  subroutine fill_halo
    real(8) :: edges(nx, 0:2 * ranks - 1)
    edges = 0
    edges(:, 2 * rank) = temp(1:nx, south)
    edges(:, 2 * rank + 1) = temp(1:nx, north)
    edges = sum_over_ranks(edges)
    temp(1:nx, south - 1) = edges(:, modulo(2 * rank - 1, 2 * ranks))
    temp(1:nx, north + 1) = edges(:, modulo(2 * rank + 2, 2 * ranks))
    temp(0, :) = temp(nx, :)
    temp(nx + 1, :) = temp(1, :)
  end subroutine

  subroutine advance
    call fill_halo
    temp(1:nx, south:north) = 0.4d0 * temp(1:nx, south:north) &
      + 0.3d0 * temp(0:nx - 1, south:north) + 0.1d0 * temp(2:nx + 1, south:north) &
      + 0.1d0 * (temp(1:nx, south - 1:north - 1) + temp(1:nx, south + 1:north + 1))
    step = step + 1
  end subroutine

  subroutine create_with_grid(path, nc, dims)
    character(len=*), intent(in) :: path
    integer, intent(out) :: nc, dims(2)
    call check(nf90mpi_create(world, path, ior(nf90_clobber, nf90_64bit_data), no_hints, nc))
    call check(nf90mpi_def_dim(nc, "x", int(nx, int64), dims(1)))
    call check(nf90mpi_def_dim(nc, "y", int(ny, int64), dims(2)))
  end subroutine

  subroutine create_history
    integer :: dims(3), var
    call create_with_grid("history.nc", history, dims(1:2))
    call check(nf90mpi_def_dim(history, "time", nf90mpi_unlimited, dims(3)))
    call check(nf90mpi_def_var(history, "step", nf90_int, dims(3), var))
    call check(nf90mpi_def_var(history, "temp", nf90_float, dims, var))
    call check(nf90mpi_put_att(history, var, "units", "K"))
    call check(nf90mpi_enddef(history))
  end subroutine

  ! Both variables go out in one wait. The section without the halo is passed as it lies.
  subroutine write_history
    integer :: var, requests(2), statuses(2)
    integer(int64) :: record
    record = step / steps_per_record
    call check(nf90mpi_inq_varid(history, "step", var))
    call check(nf90mpi_iput_var(history, var, step, requests(1), start=[record]))
    call check(nf90mpi_inq_varid(history, "temp", var))
    call check(nf90mpi_iput_var(history, var, temp(1:nx, south:north), requests(2), &
                                start=[1_int64, int(south, int64), record]))
    call check(nf90mpi_wait_all(history, 2, requests, statuses))
  end subroutine

  subroutine write_restart
    integer :: nc, dims(2), var
    call create_with_grid("restart.nc", nc, dims)
    call check(nf90mpi_def_var(nc, "temp", nf90_double, dims, var))
    call check(nf90mpi_put_att(nc, nf90_global, "step", step))
    call check(nf90mpi_enddef(nc))
    call check(nf90mpi_put_var_all(nc, var, temp(1:nx, south:north), [1_int64, int(south, int64)]))
    call check(nf90mpi_close(nc))
  end subroutine

  subroutine read_restart
    integer :: nc, var
    call check(nf90mpi_open(world, "restart.nc", nf90_nowrite, no_hints, nc))
    call check(nf90mpi_get_att(nc, nf90_global, "step", step))
    call check(nf90mpi_inq_varid(nc, "temp", var))
    call check(nf90mpi_get_var_all(nc, var, temp(1:nx, south:north), [1_int64, int(south, int64)]))
    call check(nf90mpi_close(nc))
  end subroutine
end program

! Array sections in requests, which stay in use after the call. Each is compared with a plain copy.
program sections
  use job
  implicit none
  type :: particle
    real(8) :: x
    integer(2) :: kind
    real :: mass
  end type
  integer, parameter :: n = 40
  real(8), target :: grid(0:2 * n + 1, 0:2 * n + 1, 2), back(0:2 * n + 1, 0:2 * n + 1, 2)
  type(particle), target :: cloud(n, n), returned(n, n)
  real(8) :: plain(n, n), expected(n, n, 6)
  integer :: nc, dims(3), vars(6), requests(6), statuses(6), i
  integer(int64) :: start(3)

  call start_job
  start = [1, 1, rank + 1]
  grid = reshape([(i + rank, i=1, size(grid))], shape(grid))
  cloud = reshape([(particle(i, int(i + rank, 2), -i), i=1, n * n)], shape(cloud))
  expected(:, :, 1) = grid(1:n, 1:n, 1)
  expected(:, :, 2) = grid(2:2 * n:2, 1:2 * n:2, 2)
  expected(:, :, 3) = grid(2 * n:n + 1:-1, 2 * n:n + 1:-1, 1)
  expected(:, :, 4) = cloud%x
  expected(:, :, 5) = cloud%kind
  expected(:, :, 6) = cloud(n:1:-1, :)%mass

  call check(nf90mpi_create(world, "out.nc", nf90_clobber, no_hints, nc))
  call check(nf90mpi_def_dim(nc, "x", int(n, int64), dims(1)))
  call check(nf90mpi_def_dim(nc, "y", int(n, int64), dims(2)))
  call check(nf90mpi_def_dim(nc, "rank", int(ranks, int64), dims(3)))
  do i = 1, 6
    call check(nf90mpi_def_var(nc, achar(96 + i), merge(nf90_float, nf90_double, i < 3), dims, vars(i)))
  end do
  call check(nf90mpi_enddef(nc))

  call check(nf90mpi_iput_var(nc, vars(1), grid(1:n, 1:n, 1), requests(1), start))
  call check(nf90mpi_iput_var(nc, vars(2), grid(2:2 * n:2, 1:2 * n:2, 2), requests(2), start))
  call check(nf90mpi_iput_var(nc, vars(3), grid(2 * n:n + 1:-1, 2 * n:n + 1:-1, 1), requests(3), start))
  call check(nf90mpi_iput_var(nc, vars(4), cloud%x, requests(4), start))
  call check(nf90mpi_iput_var(nc, vars(5), cloud%kind, requests(5), start))
  call check(nf90mpi_iput_var(nc, vars(6), cloud(n:1:-1, :)%mass, requests(6), start))
  call check(nf90mpi_wait_all(nc, 6, requests, statuses))
  do i = 1, 6
    call check(nf90mpi_get_var_all(nc, vars(i), plain, start))
    if (any(nint(plain) /= nint(expected(:, :, i)))) error stop "a section was written wrong"
  end do

  back = 0
  call check(nf90mpi_iget_var(nc, vars(1), back(1:n, 1:n, 1), requests(1), start))
  call check(nf90mpi_iget_var(nc, vars(2), back(2:2 * n:2, 1:2 * n:2, 2), requests(2), start))
  call check(nf90mpi_iget_var(nc, vars(3), back(2 * n:n + 1:-1, 2 * n:n + 1:-1, 1), requests(3), start))
  call check(nf90mpi_iget_var(nc, vars(4), returned%x, requests(4), start))
  call check(nf90mpi_iget_var(nc, vars(5), returned%kind, requests(5), start))
  call check(nf90mpi_iget_var(nc, vars(6), returned(n:1:-1, :)%mass, requests(6), start))
  call check(nf90mpi_wait_all(nc, 6, requests, statuses))
  if (count(back > 0) /= 3 * n * n) error stop "a section was read to other places"
  if (any(back > 0 .and. nint(back) /= nint(grid))) error stop "a section was read wrong"
  if (any(nint(returned%x) /= nint(cloud%x) .or. returned%kind /= cloud%kind .or. &
          nint(returned%mass) /= nint(cloud%mass))) error stop "a component was read wrong"

  ! A count that the array cannot serve must not reach past it.
  if (nf90mpi_put_var_all(nc, vars(1), grid(1:4:2, 1, 1), start, [3_int64]) == nf90_noerr) &
    error stop "three values were taken from two"
#ifndef WITH_MPI
  if (nf90mpi_get_var_all(nc, vars(1), plain(1:2, 1), start, [3_int64]) == nf90_noerr) &
    error stop "three values were given to two"
  if (nf90mpi_get_var_all(nc, vars(1), plain(1:3, 1), start, [3_int64], map=[2_int64]) == nf90_noerr) &
    error stop "a map has led past the array"
#endif
  call check(nf90mpi_close(nc))
  call end_job
end program

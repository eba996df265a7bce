! Appends, restarts, and a decomposition among other axes.
program extensions
  use pnetcdf_comm
  implicit none
  type particle
    real(8) :: depth
    integer :: id
  end type
  type(particle), target :: own(8)
  integer :: rank, ranks, before, everyone(8), nc, obs, dims(2), id, salt, decomp, request(1), i
  integer :: statuses(1), levels(2, 3), row(16)
  integer(8) :: first, length

  call check(pinc_comm_rank(pinc_comm_world, rank))
  call check(pinc_comm_size(pinc_comm_world, ranks))
  call check(pinc_comm_exscan(rank + 1, before, 1_8, pinc_integer, pinc_sum, pinc_comm_world))
  call check(pinc_comm_allgather(before, everyone, 1_8, pinc_integer, pinc_comm_world))
  call holds(all(everyone(:ranks) == [(i * (i + 1) / 2, i=0, ranks - 1)]), "the scan")

  call check(nf90mpix_create(pinc_comm_world, "out.nc", nf90_clobber, pinc_info_null, nc))
  call check(nf90mpix_def_dim(nc, "obs", nf90mpix_unlimited, obs))
  call check(nf90mpix_def_dim(nc, "cell", 2_8 * ranks, dims(1)))
  call check(nf90mpix_def_dim(nc, "level", 4_8, dims(2)))
  call check(nf90mpix_def_var(nc, "id", nf90_int, obs, id))
  call check(nf90mpix_def_var(nc, "salt", nf90_int, dims, salt))
  call check(nf90mpix_enddef(nc))

  own = [(particle(0.5, before + i), i=1, 8)]
  call check(pinc_next_records(nc, obs, rank + 1_8, first, length))
  call holds(first == before + 1 .and. length == ranks * (ranks + 1) / 2, "the places")
  call check(nf90mpix_iput_var(nc, id, own(:rank + 1)%id, request(1), start=[first]))
  call check(nf90mpix_wait_all(nc, 1, request, statuses))
  call check(pinc_truncate_records(nc, length - 1))
  call check(nf90mpix_inq_dimlen(nc, obs, length))
  call check(nf90mpix_get_var_all(nc, id, row(:length)))
  call holds(length == 5 .and. all(row(:5) == [1, 2, 3, 4, 5]), "the particles")

  call check(pinc_decomp_create(1, [2_8 * ranks], 2_8, [rank + 1_8 + ranks, rank + 1_8], decomp=decomp))
  levels = reshape([(10 * i + rank + 1 + ranks, 10 * i + rank + 1, i=2, 4)], [2, 3])
  call check(nf90mpix_put_decomp_all(nc, salt, levels, decomp, start=[1_8, 2_8], &
                                     count=[integer(8) :: pinc_decomposed, 3]))
  call check(nf90mpix_get_var_all(nc, salt, row(:2 * ranks), start=[1_8, 3_8]))
  call holds(all(row(:2 * ranks) == [(30 + i, i=1, 2 * ranks)]), "a level")
  call check(pinc_decomp_free(decomp))
  call check(nf90mpix_close(nc))

contains

  subroutine holds(condition, what)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine check(status)
    integer, intent(in) :: status
    call holds(status == nf90_noerr, nf90mpix_last_error())
  end subroutine
end program

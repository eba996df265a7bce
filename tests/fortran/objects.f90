! What only the module pnetcdf_comm has: groups, hints and decompositions; and netCDF-4.
program objects
  use pnetcdf_comm
  implicit none
  integer :: rank, ranks, group, info, nc, dims(2), var, names, decomp, flag, n(3), i, request(1)
  integer(8) :: chunks(2), length
  real :: own(2, 5), whole(60)
  character(len=12) :: text, words(2)

  call check(pinc_comm_rank(pinc_comm_world, rank))
  call check(pinc_comm_split(pinc_comm_world, 0, -rank, group))
  call check(pinc_comm_size(group, ranks))
  call check(pinc_comm_rank(group, n(1)))
  call holds(n(1) == ranks - 1 - rank, "the keys order a group")
  call check(pinc_info_create(info))
  call check(pinc_info_set(info, "atomic  ", "true "))
  call check(pinc_info_get(info, "atomic", len(text), text, flag))
  call holds(flag /= 0 .and. text == "true", "a hint comes back")

  call check(nf90mpix_create(group, "out.nc", nf90_netcdf4, info, nc))
  call check(pinc_info_free(info))
  call check(pinc_comm_free(group))
  call check(nf90mpix_def_dim(nc, "cell", 5_8 * ranks, dims(1)))
  call check(nf90mpix_def_dim(nc, "time", nf90mpix_unlimited, dims(2)))
  call check(nf90mpix_def_var(nc, "ocean/salt", nf90_double, dims, var))
  call check(nf90mpix_def_var_chunking(nc, var, nf90_chunked, [4_8, 1_8]))
  call check(nf90mpix_def_var_deflate(nc, var, 1, 1, 2))
  call check(nf90mpix_def_var(nc, "names", nf90_string, dims(2), names))
  call check(nf90mpix_enddef(nc))

  ! The cells are dealt out in turn.
  call check(pinc_decomp_create(1, [5_8 * ranks], 5_8, [(rank + 1_8 + i * ranks, i=0, 4)], decomp=decomp))
  own(1, :) = [(rank + 1 + i * ranks, i=0, 4)]
  own(2, :) = -own(1, :)
  call check(nf90mpix_put_decomp_all(nc, var, own(1, :), decomp, record=1_8))
  call check(nf90mpix_iput_decomp(nc, var, own(2, :), decomp, request(1), record=2_8))
  call check(nf90mpix_wait_all(nc, 1, request, n))
  call check(nf90mpix_put_var_string_all(nc, names, ["first ", "second"]))
  call check(nf90mpix_close(nc))

  call check(nf90mpix_open(pinc_comm_world, "out.nc", nf90_nowrite, pinc_info_null, nc))
  call check(nf90mpix_inq_varid(nc, "ocean/salt", var))
  call check(nf90mpix_inq_var_deflate(nc, var, n(1), n(2), n(3)))
  call holds(all(n == [1, 1, 2]), "the filters come back")
  call check(nf90mpix_inq_var_chunking(nc, var, n(1), chunks))
  call holds(all(chunks == [4, 1]), "the chunks come back")
  call check(nf90mpix_inq_fullname(nc, nf90_list_variables, var, length, text))
  call holds(text == "ocean/salt", "a path comes back")
  call check(nf90mpix_get_var_all(nc, var, whole, count=[5_8 * ranks, 2_8]))
  call holds(all(nint(whole(:10 * ranks)) == [(i, i=1, 5 * ranks), (-i, i=1, 5 * ranks)]), "the cells")
  call check(nf90mpix_get_decomp_all(nc, var, own(2, :), decomp, record=1_8))
  call holds(all(nint(own(1, :)) == nint(own(2, :))), "a share comes back")
  call check(nf90mpix_inq_varid(nc, "names", names))
  call check(nf90mpix_get_var_string_all(nc, names, words))
  call holds(all(words == ["first ", "second"]), "strings come back")
  call holds(nf90mpix_inq_varid(nc, "pepper", var) == nf90_enotvar, "a name is missing")
  call holds(index(nf90mpix_last_error(), "pepper") > 0, "the error names it")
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

! Reaches every procedure of the module, and logs all answers in log.RANK. It is built on PnetCDF and
! on the drop-in, and the logs and the files must be the same.
program differential
  use mpi
  use pnetcdf
  implicit none
  external :: the_rest_77
  integer, external :: nfmpi_put_var_all, nfmpi_put_var_text_all, nfmpi_put_var_int1_all, &
    nfmpi_put_var_int2_all, nfmpi_put_var_int_all, nfmpi_put_var_int8_all, nfmpi_put_var_real_all, &
    nfmpi_put_var_double_all
  integer :: rank, ranks, nc, small, small_text, large, large_text, req, unit, error, seed = 1
  integer(8) :: at(3), cnt(3), step(3), turned(3), starts(3, 2), counts(3, 2)
  integer(8) :: corner(9), corners(9, 2), singles(9, 2)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  open (newunit=unit, file="log."//achar(48 + rank))
  call define
  call calls_text
  call calls_int1
  call calls_int2
  call calls_int
  call calls_int8
  call calls_real
  call calls_double
  call note("detach", nf90mpi_buffer_detach(nc))
  call note("close", nfmpi_close(nc))
  call the_rest_90
  call the_rest_77(unit, MPI_COMM_WORLD, MPI_INFO_NULL)
  close (unit)
  call MPI_Finalize(error)

contains

#include "data_calls.inc"

  ! The same on all ranks, as each may write a whole variable.
  function noise(count)
    integer, intent(in) :: count
    integer :: noise(count), i
    do i = 1, count
      seed = mod(seed * 75 + 74, 65537)
      noise(i) = mod(seed, 100)
    end do
  end function

  elemental character(len=2) function letters(number)
    integer, intent(in) :: number
    letters = achar(65 + number / 10)//achar(97 + mod(number, 10))
  end function

  subroutine note(what, status)
    character(len=*), intent(in) :: what
    integer, intent(in) :: status
    write (unit, *) what, status
  end subroutine

  subroutine note_bytes(bytes)
    integer(1), intent(in) :: bytes(:)
    integer(8) :: hash
    integer :: i
    hash = 0
    do i = 1, size(bytes)
      hash = mod(hash * 257 + bytes(i) + 128, 1000000007_8)
    end do
    write (unit, *) "  bytes", hash
  end subroutine

  ! Each rank has a plane of each variable.
  subroutine define
    integer :: x, y, planes, i
    integer(8), parameter :: one = 1
    call note("create", nf90mpi_create(MPI_COMM_WORLD, "data.nc  ", nf90_64bit_data, MPI_INFO_NULL, nc))
    call note("fill", nf90mpi_set_fill(nc, nf90_fill, i))
    call note("dim", nf90mpi_def_dim(nc, "x", 4_8, x))
    call note("dim", nfmpi_def_dim(nc, "y ", 3_8, y))
    call note("dim", nfmpi_def_dim(nc, "planes", int(ranks, 8), planes))
    call note("dim", nfmpi_def_dim(nc, "two", 2_8, i))
    call note("var", nfmpi_def_var(nc, "small", nf_short, 3, [x, y, planes], small))
    call note("var", nf90mpi_def_var(nc, "small_text", nf90_char, [x, y, planes], small_text))
    call note("var", nf90mpi_def_var(nc, "large", nf90_float, [y, i, i, i, i, i, i, i, planes], large))
    call note("var", nf90mpi_def_var(nc, "large_text", nf_char, [y, i, i, i, i, i, i, i, planes], large_text))
    call note("fill", nfmpi_def_var_fill(nc, small, 0, 101_2))
    call note("fill", nf90mpi_def_var_fill(nc, large, 0, 102.0))
    call note("fill", nf90mpi_def_var_fill(nc, large_text, 0, "?"))
    call note("enddef", nf90mpi_enddef(nc, h_minfree=4000_8))
    call note("attach", nf90mpi_buffer_attach(nc, 10000_8))
    at = [2, 1, rank + 1]
    cnt = [2, 2, 1]
    step = [2, 2, 1]
    turned = [2, 1, 4]
    starts = reshape([at, one, 3 * one, at(3)], [3, 2])
    counts = reshape([1, 1, 1, 3, 1, 1], [3, 2])
    corner = 1
    corner(9) = rank + 1
    corners = spread(corner, 2, 2)
    corners(1:3, 2) = [3, 1, 2]
    singles = 1
  end subroutine

  subroutine before(verb)
    character(len=*), intent(in) :: verb
    if (verb == "put" .or. verb == "get") error = nfmpi_begin_indep_data(nc)
  end subroutine

  subroutine after(name, verb, var, status)
    character(len=*), intent(in) :: name, verb
    integer, intent(in) :: var, status
    integer :: requests(1), statuses(1), numbers(384 * ranks)
    character(len=384 * ranks) :: text
    call note(name, status)
    if (verb == "put" .or. verb == "get") error = nfmpi_end_indep_data(nc)
    if (verb(1:1) == "i" .or. verb(1:1) == "b") then
      requests = req
      call note("  wait", nf90mpi_wait_all(nc, 1, requests, statuses))
      write (unit, *) "  left", requests, statuses
    end if
    call MPI_Barrier(MPI_COMM_WORLD, error)
    numbers = 0
    text = ""
    if (var == small .or. var == large) error = nfmpi_get_var_int_all(nc, var, numbers)
    if (var == small_text .or. var == large_text) error = nfmpi_get_var_text_all(nc, var, text)
    call note_bytes([transfer(numbers, [0_1]), transfer(text, [0_1])])
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end subroutine

! Logs a call and its outputs.
#define SHOW(f, arguments) call reset(n, big, name); status = f arguments; call show("f", status, n, big, name)

  subroutine the_rest_90
    integer :: status, info, n(6), ids(2), statuses(2)
    integer(8) :: big
    character(len=12) :: name
    integer :: five(5)
    integer(1) :: byte
    real :: value

    call MPI_Info_create(info, error)
    call MPI_Info_set(info, "nc_var_align_size", "1000", error)
    SHOW(nf90mpi_set_default_format, (nf90_format_cdf2, n(1)))
    SHOW(nf90mpi_inq_default_format, (n(1)))
    SHOW(nf90mpi_create, (mpi_comm=MPI_COMM_WORLD, path="rest.nc", cmode=0, mpi_info=info, ncid=nc))
    call MPI_Info_free(info, error)
    SHOW(nf90mpi_inquire, (nc, n(1), n(2), n(3), n(4), n(5)))
    SHOW(nf90mpi_def_dim, (nc, "x", 5_8, n(1)))
    SHOW(nf90mpi_def_dim, (nc, "time", nf90mpi_unlimited, n(1)))
    SHOW(nf90mpi_def_dim, (nc, "", 1_8, n(1)))
    SHOW(nf90mpi_def_var, (nc, "one", nf90_int, 1, n(1)))
    SHOW(nf90mpi_def_var, (nc, "a rather long name", nf90_real, [1, 2], n(1)))
    SHOW(nf90mpi_def_var, (nc, "wrong", nf90_real, [2, 1], n(1)))
    SHOW(nf90mpi_def_var, (nc, "text", nf90_char, n(1)))
    SHOW(nf90mpi_def_var_fill, (nc, 2, 0, -1.0))
    SHOW(nf90mpi_inq_var_fill, (nc, 3, n(1), name))
    SHOW(nf90mpi_put_att, (nc, 1, "units", "m/s  "))
    SHOW(nf90mpi_put_att, (nc, nf90_global, "title", ""))
    SHOW(nf90mpi_get_att, (nc, 1, "units", name))
    SHOW(nf90mpi_copy_att, (nc, 1, "units", nc, 2))
    SHOW(nf90mpi_rename_att, (nc, 2, curname="units", newname="unit"))
    SHOW(nf90mpi_inquire_attribute, (nc, 2, "unit", n(1), big, n(2)))
    SHOW(nf90mpi_inq_attname, (nc, 2, 2, name))
    SHOW(nf90mpi_del_att, (nc, 1, "units"))
    SHOW(nf90mpi_rename_dim, (nc, 1, "lon"))
    SHOW(nf90mpi_rename_var, (nc, 2, newname="wind"))
    SHOW(nf90mpi_enddef, (nc))
    SHOW(nf90mpi_redef, (nc))
    SHOW(nf90mpi_enddef, (nc, v_minfree=100_8, r_align=64_8))
    SHOW(nf90mpi_inquire, (nc, unlimiteddimid=n(1), nvariables=n(2)))
    SHOW(nf90mpi_inquire_dimension, (nc, 1, name, big))
    SHOW(nf90mpi_inquire_variable, (nc, 2, name, n(1), n(2), n(3:5), n(6)))
    SHOW(nf90mpi_inquire_variable, (nc, nf90_global, natts=n(1)))
    SHOW(nf90mpi_inq_dimid, (nc, "time", n(1)))
    SHOW(nf90mpi_inq_varid, (nc, "wind", n(1)))
    SHOW(nf90mpi_inq_varoffset, (nc, 2, big))
    SHOW(nf90mpi_inq_header_size, (nc, h_size=big))
    SHOW(nf90mpi_inq_header_extent, (nc, h_extent=big))
    SHOW(nf90mpi_inq_recsize, (nc, recsize=big))
    SHOW(nf90mpi_inq_num_rec_vars, (nc, n(1)))
    SHOW(nf90mpi_inq_num_fix_vars, (nc, n(1)))
    call note("path", nf90mpi_inq_path(nc, n(1), name))
    write (unit, *) name(:n(1))
    SHOW(nf90mpi_inq_files_opened, (n(1), n(2:)))
    SHOW(nf90mpi_fill_var_rec, (nc, 2, recno=1_8))
    five = [1, 2, 3, 4, 5]
    byte = 1
    SHOW(nf90mpi_put_var_all, (nc, 1, five))
    SHOW(nf90mpi_put_var_all, (nc, 3, "t"))
    SHOW(nf90mpi_put_var_all, (nc, 3, byte))
    SHOW(nf90mpi_get_var_all, (nc, 1, n(1:5:2), start=[2_8]))
    ! PnetCDF spoils the cells of a section that are not selected.
    call note("reversed", nf90mpi_get_var_all(nc, 1, n(6:1:-1), count=[4_8]))
    write (unit, *) n(3:)
    call note("mapped", nf90mpi_get_var_all(nc, 1, n(1:5:2), count=[2_8], map=[2_8]))
    write (unit, *) n(1:5:4)
    SHOW(nf90mpi_get_var_all, (nc, 1, n))
    SHOW(nf90mpi_get_var_all, (nc, 1, n(1), start=[0_8]))
    SHOW(nf90mpi_get_var_all, (nc, 9, n))
    SHOW(nf90mpi_get_var, (nc, 1, n(1)))
    SHOW(nf90mpi_buffer_attach, (nc, bufsize=100_8))
    value = 7
    SHOW(nf90mpi_bput_var, (nc, 2, value, ids(1), [rank + 1_8, 1_8]))
    SHOW(nf90mpi_iget_var, (nc, 1, value, ids(2)))
    SHOW(nf90mpi_inq_nreqs, (nc, n(1)))
    SHOW(nf90mpi_inq_buffer_usage, (nc, big))
    SHOW(nf90mpi_inq_buffer_size, (nc, buf_size=big))
    SHOW(nf90mpi_cancel, (nc, num=1, req=ids(2:), st=statuses))
    SHOW(nf90mpi_begin_indep_data, (nc))
    SHOW(nf90mpi_wait, (nc, 1, ids, statuses))
    SHOW(nf90mpi_sync_numrecs, (nc))
    SHOW(nf90mpi_end_indep_data, (nc))
    SHOW(nf90mpi_buffer_detach, (nc))
    SHOW(nf90mpi_flush, (nc))
    SHOW(nf90mpi_sync, (nc))
    SHOW(nf90mpi_inq_file_info, (nc, info))
    call show_hint(info)
    SHOW(nf90mpi_get_file_info, (nc, mpi_info=info))
    call show_hint(info)
    ! Each library has numbers and words of its own.
    call note("put_size", nf90mpi_inq_put_size(nc, big))
    call note("get_size", nf90mpi_inq_get_size(nc, big))
    call note("striping", nf90mpi_inq_striping(nc, n(1), n(2)))
    status = nf90mpi_inq_malloc_size(big) + nf90mpi_inq_malloc_max_size(big) + nf90mpi_inq_malloc_list()
    write (unit, *) nf90mpi_strerror(nf90_ebadid) == "", index(nf90mpi_inq_libvers(), "1.1")
    write (unit, *) nf90mpi_strerrno(nf90_ebadid), nf90mpi_issyserr(2), nf90mpi_issyserr(-33)
    SHOW(nf90mpi_close, (nc))
    SHOW(nf90mpi_open, (MPI_COMM_WORLD, "absent.nc", nf90_nowrite, MPI_INFO_NULL, nc))
    SHOW(nf90mpi_create, (MPI_COMM_WORLD, "gone.nc", nf90_clobber, MPI_INFO_NULL, nc))
    SHOW(nf90mpi_abort, (nc))
    SHOW(nf90mpi_delete, (name="absent.nc", mpi_info=MPI_INFO_NULL))
  end subroutine

  subroutine reset(n, big, name)
    integer, intent(out) :: n(:)
    integer(8), intent(out) :: big
    character(len=*), intent(out) :: name
    n = -7
    big = -7
    name = repeat("#", len(name))
  end subroutine

  subroutine show(what, status, n, big, name)
    character(len=*), intent(in) :: what, name
    integer, intent(in) :: status, n(:)
    integer(8), intent(in) :: big
    call note(what, status)
    if (status == nf90_noerr) write (unit, *) n, big, "[", name, "]"
  end subroutine

  subroutine show_hint(info)
    integer, intent(inout) :: info
    character(len=20) :: value
    logical :: found
    call MPI_Info_get(info, "nc_in_place_swap", len(value), value, found, error)
    write (unit, *) found, value
    call MPI_Info_free(info, error)
  end subroutine
end program

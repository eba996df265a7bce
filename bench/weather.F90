! yardstick.c's workload `weather`, from Fortran, with the same arguments and the same line of output.
program weather
  use job
  implicit none
  integer, parameter :: vars = 64, steps = 2, levels = 16
  real(8), allocatable, target :: source(:, :, :, :, :), readback(:, :, :, :, :)
  real(8), allocatable :: writes(:), reads(:)
  integer(int64) :: nx, ny, first(2), extent(2)
  integer :: repeats, turn, unit
  character(len=4096) :: path

  call start_job
  call prepare
  allocate (writes(0:repeats), reads(0:repeats))
  do turn = 0, repeats
    if (rank == 0) open (newunit=unit, file=path)
    if (rank == 0) close (unit, status="delete")
    readback = -1
    writes(turn) = timed(.true.)
    reads(turn) = timed(.false.)
    if (any(abs(source - readback) > 0)) error stop "other values were read back"
  end do
  if (rank == 0) print "(a, f9.1, 2f11.6, a)", "weather", &
    4d0 * vars * steps * levels * nx * ny / 2**20, median(writes(1:)), median(reads(1:)), " 0 0"
  call end_job

contains

  integer function argument(position)
    integer, intent(in) :: position
    character(len=20) :: word
    call get_command_argument(position, word)
    read (word, *) argument
  end function

  subroutine prepare
    integer :: parts(2), part(2), f, v
    integer(int64) :: x, y, z, t
    call get_command_argument(2, path)
    repeats = argument(3)
    nx = argument(4) / 2 + 3
    ny = argument(4) / 4 + 1
    parts(2) = maxval([(merge(f, 1, mod(ranks, f) == 0 .and. f * f <= ranks), f=1, ranks)])
    parts(1) = ranks / parts(2)
    part = [mod(rank, parts(1)), rank / parts(1)]
    first = [nx, ny] * part / parts
    extent = [nx, ny] * (part + 1) / parts - first
    allocate (source(extent(1), extent(2), levels, vars, steps))
    allocate (readback, mold=source)
    do concurrent(t=0:steps - 1, v=0:vars - 1, z=0:levels - 1, y=0:extent(2) - 1, x=0:extent(1) - 1)
      source(x + 1, y + 1, z + 1, v + 1, t + 1) = real(mod( &
        (((t * levels + z) * ny + first(2) + y) * nx + first(1) + x) * 7 + v * 131, 16777213_int64), 8)
    end do
  end subroutine

  integer function created() result(nc)
    integer(int64) :: lengths(4)
    integer :: dims(4), i, var
    character(len=8) :: name
    lengths = [nx, ny, int(levels, int64), nf90mpi_unlimited]
    call check(nf90mpi_create(world, path, ior(nf90_clobber, nf90_64bit_data), no_hints, nc))
    do i = 4, 1, -1
      write (name, "('d', i0)") 4 - i
      call check(nf90mpi_def_dim(nc, name, lengths(i), dims(i)))
    end do
    do i = 0, vars - 1
      write (name, "('v', i0)") i
      call check(nf90mpi_def_var(nc, name, nf90_float, dims, var))
    end do
    call check(nf90mpi_enddef(nc))
  end function

  real(8) function timed(is_writing)
    logical, intent(in) :: is_writing
    integer :: nc, v, requests(vars), statuses(vars)
    integer(int64) :: t, start(4)
    timed = -when_all_are_here()
    if (is_writing) then
      nc = created()
    else
      call check(nf90mpi_open(world, path, nf90_nowrite, no_hints, nc))
    end if
    do t = 1, steps
      start = [first + 1, 1_int64, t]
      do v = 1, vars
        if (is_writing) then
          call check(nf90mpi_iput_var(nc, v, source(:, :, :, v, t), requests(v), start))
        else
          call check(nf90mpi_iget_var(nc, v, readback(:, :, :, v, t), requests(v), start))
        end if
      end do
      call check(nf90mpi_wait_all(nc, vars, requests, statuses))
    end do
    call check(nf90mpi_close(nc))
    timed = timed + when_all_are_here()
  end function

  real(8) function when_all_are_here()
    integer(int64) :: ticks, rate
    if (nint(sum(sum_over_ranks(reshape([1d0], [1, 1])))) /= ranks) error stop "a rank is missing"
    call system_clock(ticks, rate)
    when_all_are_here = real(ticks, 8) / real(rate, 8)
  end function

  real(8) function median(times)
    real(8), intent(in) :: times(:)
    integer :: i
    median = maxval(times, [(count(times < times(i)) <= size(times) / 2, i=1, size(times))])
  end function
end program

"""Prints data_calls.inc for differential.F90: one call of each data procedure, in each kind and rank."""

from itertools import product

KINDS = {
    "text": ("character(len=2)", "MPI_CHARACTER"),
    "int1": ("integer(1)", "MPI_INTEGER1"),
    "int2": ("integer(2)", "MPI_INTEGER2"),
    "int": ("integer(4)", "MPI_INTEGER"),
    "int8": ("integer(8)", "MPI_INTEGER8"),
    "real": ("real(4)", "MPI_REAL"),
    "double": ("real(8)", "MPI_DOUBLE_PRECISION"),
}
VERBS = ["put", "put_all", "get", "get_all", "iput", "iget", "bput"]
FORMS = {
    "var": "",
    "var1": "at, ",
    "vara": "at, cnt, ",
    "vars": "at, cnt, step, ",
    "varm": "at, cnt, step, turned, ",
    "varn": "2, starts, counts, ",
}


def spelled(verb, form):
    stem, _, ending = verb.partition("_")
    return f"{stem}_{form}", ending and "_all", stem[0] in "ib"


def call(kind, verb, name, var, array, arguments):
    """Prepares `array`, makes the call, and logs what the array and the file then have."""
    is_text, shape = kind == "text", f"shape({array})"
    numbers = f"noise(product({shape}))"
    fresh = f"letters({numbers})" if is_text else f"int({numbers}, kind({array}))"
    if kind in ("real", "double"):
        fresh = f"real({numbers}, kind({array}))"
    fresh = f"reshape({fresh}, {shape})" if array != "a0" else f"transfer({fresh}, a0)"
    print(f"{array} = {fresh}")
    print(f"call before('{verb}')")
    print(f"status = {name}(nc, {var}, &\n  {arguments})")
    print(f"call after('{name}', '{verb}', {var}, status)")
    print(f"call note_bytes(transfer({array}, [0_1]))")


def fortran_77(kind):
    var = "small_text" if kind == "text" else "small"
    for verb, form in product(VERBS, FORMS):
        stem, ending, is_queued = spelled(verb, form)
        single = kind == "text" or form == "var1"
        arguments = FORMS[form] + ("row(1)" if single else "row") + ", req" * is_queued
        call(kind, verb, f"nfmpi_{stem}_{kind}{ending}", var, "row", arguments)
        if kind == "int":
            count = {"var": "12_8 * ranks", "var1": "1_8"}.get(form, "4_8")
            arguments = f"{FORMS[form]}row, {count}, MPI_INTEGER" + ", req" * is_queued
            call(kind, verb, f"nfmpi_{stem}{ending}", var, "row", arguments)


def options(kind, rank, turn):
    """The optional arguments take turns."""
    axes = rank + (kind == "text")
    twos, ones = ["2_8"] * axes, ["1_8"] * axes
    reverse = [f"{2**it}_8" for it in reversed(range(axes))]
    # PnetCDF leaves the rest of a short list unset, and for text also that of the default count.
    rest = ["1_8"] * (9 - axes)

    def option(name, entries):
        return f", {name}=[{', '.join(entries + rest)}]"

    whole = option("count", twos) * (kind == "text")
    choices = [whole]
    if axes:
        choices.append(option("count", ["1_8", *twos[1:]]))
        choices += [whole + option("stride", ["2_8", *ones[1:]]), whole + option("map", reverse)]
    if kind != "text":
        choices.append(f", bufcount={2**axes}_8, buftype={KINDS[kind][1]}")
    return choices[turn % len(choices)]


def fortran_90(kind):
    var = "large_text" if kind == "text" else "large"
    for turn, (verb, rank) in enumerate(product(VERBS, range(8))):
        array = f"a{rank}"
        stem, ending, is_queued = spelled(verb, "var")
        given = array + ", req" * is_queued
        arguments = f"{given}, start=corner{options(kind, rank, turn)}"
        call(kind, verb, f"nf90mpi_{stem}{ending}", var, array, arguments)
        arguments = (
            f"{given}, 2, corners{', singles' * (turn % 2)}" if rank else f"{given}, corners"
        )
        call(kind, verb, f"nf90mpi_{stem}n{ending}", var, array, arguments)


def attributes(kind):
    if kind == "text":
        return
    print("row = int(noise(size(row)), 1); a1 = 3; a0 = 4; call note('redef', nfmpi_redef(nc))")
    for line in [
        f"nfmpi_put_att_{kind}(nc, small, 'f77 {kind}', nf_float, 3_8, row)",
        f"nfmpi_get_att_{kind}(nc, small, 'f77 {kind}', row(2:))",
        f"nf90mpi_put_att(nc, large, 'one {kind}', row(5))",
        f"nf90mpi_get_att(nc, large, 'one {kind}', a0)",
        f"nf90mpi_put_att(nc, nf90_global, 'two {kind}', row(6:8:2))",
        f"nf90mpi_get_att(nc, nf90_global, 'two {kind}', a1)",
        f"nf90mpi_def_var(nc, 'filled {kind}', nf_{kind.replace('8', '64')}, req)",
        "nf90mpi_def_var_fill(nc, req, 0, a0)",
        "nf90mpi_inq_var_fill(nc, req, status, row(9))",
        "nfmpi_enddef(nc)",
    ]:
        print(f"call note('{line.partition('(')[0]}', {line})")
    print("call note_bytes(transfer([row, a1, a0], [0_1]))")


for kind, (declared, _) in KINDS.items():
    arrays = [f"a{rank}({', '.join('2' * rank)})" for rank in range(1, 8)]
    print(f"subroutine calls_{kind}\n{declared} :: row(36), a0, {', '.join(arrays)}")
    print("integer :: status")
    fortran_77(kind)
    fortran_90(kind)
    attributes(kind)
    print("end subroutine")

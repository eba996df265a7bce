"""The generic procedures, with one specific procedure for each kind and rank.

They have the names and the arguments of PnetCDF's, so that a program that is built already links.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from emit.fortran.names import KINDS, Flavor, Kind

RANKS = range(8)
VERBS = ["put", "put_all", "get", "get_all", "iput", "iget", "bput"]

TYPES = {
    "ncid": "integer(c_int), intent(in) :: ncid",
    "varid": "integer(c_int), intent(in) :: varid",
    "req": "integer(c_int), intent(out) :: req",
    "num": "integer(c_int), intent(in) :: num",
    "decomp": "integer(c_int), intent(in) :: decomp",
    "name": "character(len=*), intent(in) :: name",
    "buftype": "integer(c_int), optional, intent(in) :: buftype",
    **{it: f"integer(offset), optional, intent(in) :: {it}" for it in ["bufcount", "record"]},
    **{
        it: f"integer(offset), optional, intent(in) :: {it}(:)"
        for it in ["start", "count", "stride", "map"]
    },
}
LIST_TYPES = {
    "start": "integer(offset), intent(in) :: start(:, :)",
    "count": "integer(offset), optional, intent(in) :: count(:, :)",
}


@dataclass(frozen=True)
class Specific:
    #: None if no generic has it, and only programs that were built with PnetCDF link to it.
    generic: str | None
    name: str
    #: The declaration of each argument.
    arguments: dict[str, str]
    body: list[str]
    suffix: str = ""

    def lines(self) -> list[str]:
        head = f"function {self.name}({', '.join(self.arguments)}) result(status) {self.suffix}"
        inner = ["integer(c_int) :: status", *self.arguments.values(), *self.body]
        return [head, *(f"  {line}" for line in inner), "end function"]


def shape(rank: int) -> str:
    return f"({', '.join(':' * rank)})" if rank else ""


def describer(kind: Kind, rank: int) -> list[str]:
    """The function that tells where the items of an array are."""

    def address(axis: int | None) -> str:
        at = [f"min(2, size(values, {i + 1}))" if i == axis else "1" for i in range(rank)]
        return f"c_loc(values{'(' + ', '.join(at) + ')' if rank else ''})"

    lines = [f"it%type = {kind.xtype}", f"it%size = {kind.size}", f"it%rank = {rank}"]
    if rank:
        lines += [
            f"it%extents(:{rank}) = shape(values, offset)",
            "if (any(it%extents == 0)) return",
        ]
    lines += [
        f"it%first = {address(None)}",
        *(f"it%next({i + 1}) = {address(i)}" for i in range(rank)),
    ]
    inner = [f"{kind.declared}, target :: values{shape(rank)}", *lines]
    head = f"type(section) function of_{rank}d_{kind.f77}(values) result(it)"
    return [head, *(f"  {line}" for line in inner), "end function"]


def selection(form: str, kind: Kind, rank: int) -> tuple[str, list[str]]:
    """The keyword of the values, and the arguments that follow them."""
    if form == "decomp":
        return "values", ["decomp", "record", "start", "count", "stride"]
    if form == "varn":
        return ("values", ["num", "start", "count"]) if rank else ("value", ["start"])
    slab, layout = ["start", "count", "stride", "map"], ["bufcount", "buftype"]
    if kind.is_text:
        return "values", slab
    return ("values", slab + layout) if rank else ("buf", ["start", *layout])


def transfers(flavor: Flavor, verb: str, form: str, kind: Kind, rank: int) -> Iterator[Specific]:
    stem, _, ending = verb.partition("_")
    ending, is_queued = ending and f"_{ending}", stem in ("iput", "iget", "bput")
    values, rest = selection(form, kind, rank)
    given = ["req"] * is_queued + rest
    if form == "decomp":
        given = [rest[0], *["req"] * is_queued, *rest[1:]]
    # The compiler must not take an expression for what is used after the call.
    is_borrowed = stem in ("iput", "iget")
    intent = "inout" if "get" in stem or (is_borrowed and not kind.is_text) else "in"
    types = TYPES | (LIST_TYPES if form == "varn" else {})
    types[values] = f"{kind.declared}, target, intent({intent}) :: {values}{shape(rank)}"
    arguments = {it: types[it] for it in ["ncid", "varid", values, *given]}

    passed = [f"{it}={it}" for it in given] + ["num=1"] * (form == "varn" and not rank)
    callee = {"var": "slab", "varn": "list", "decomp": "share"}[form]
    section = f"of_{rank}d_{kind.f77}({values})"
    body = [f"status = {callee}({verb.upper()}, ncid, varid, {section}, {', '.join(passed)})"]
    generic = f"{flavor.f90}_{stem}_{form}{ending}"
    name = f"{flavor.f90}_{stem}_{form}{f'_{rank}d' * bool(rank)}_{kind.f90}{ending}"
    if is_borrowed and rank and not kind.is_text:
        yield Specific(generic, f"{name}_in_place", arguments, body, "NEVER_COPIED")
        if flavor.has_mpi:
            yield Specific(None, name, arguments, body)
    else:
        yield Specific(generic, name, arguments, body)


def attributes(flavor: Flavor, kind: Kind) -> Iterator[Specific]:
    for verb, is_one in product(["put", "get"], [False, True]):
        intent, dims = "in" if verb == "put" else "inout", shape(not is_one)
        arguments = {it: TYPES[it] for it in ["ncid", "varid", "name"]}
        arguments["values"] = f"{kind.declared}, intent({intent}) :: values{dims}"
        call = f"status = {flavor.f77}_{verb}_att_{kind.f77}(ncid, varid, name"
        size, array = ("1", "one") if is_one else ("size(values)", "values")
        body = [f"{kind.declared} :: one(1)", "one = values"] * is_one
        if verb == "put":
            body.append(f"{call}, {kind.xtype}, int({size}, offset), {array})")
        else:
            body.append(f"status = check_room(ncid, varid, name, {size})")
            body += [f"if (status == nf_noerr) {call}, {array})", *["values = one(1)"] * is_one]
        generic = f"{flavor.f90}_{verb}_att"
        yield Specific(generic, f"{generic}{'_one' * is_one}_{kind.f90}", arguments, body)


def fill_values(flavor: Flavor, kind: Kind) -> Iterator[Specific]:
    for verb, callee, intent in [("def", "set", "in"), ("inq", "get", "inout")]:
        arguments = {it: TYPES[it] for it in ["ncid", "varid"]}
        arguments["no_fill"] = f"integer, intent({intent}) :: no_fill"
        arguments["fill_value"] = f"{kind.declared}, target, intent({intent}) :: fill_value"
        call = f"{callee}_fill_value(ncid, varid, no_fill, of_0d_{kind.f77}(fill_value))"
        generic = f"{flavor.f90}_{verb}_var_fill"
        yield Specific(generic, f"{generic}_{kind.f90}", arguments, [f"status = {call}"])


def specifics(flavor: Flavor) -> Iterator[Specific]:
    for verb, form, kind, rank in product(VERBS, ["var", "varn", "decomp"], KINDS, RANKS):
        is_shared = verb not in ("put", "get", "bput") and rank and not kind.is_text
        if form != "decomp" or (is_shared and not flavor.has_mpi):
            yield from transfers(flavor, verb, form, kind, rank)
    for kind in KINDS:
        yield from fill_values(flavor, kind)
        if not kind.is_text:
            yield from attributes(flavor, kind)


def declarations(flavor: Flavor) -> list[str]:
    texts = [f"{flavor.f90}_{verb}_att" for verb in ["put", "get"]]
    members = {generic: [f"{generic}_text"] for generic in texts}
    lines = []
    for it in specifics(flavor):
        if it.generic:
            members.setdefault(it.generic, []).append(it.name)
        else:
            lines.append(f"public :: {it.name}")
    for generic, names in members.items():
        lines += [f"public :: {generic}", f"interface {generic}"]
        lines += [*(f"  module procedure {name}" for name in names), "end interface"]
    return lines


def procedures(flavor: Flavor) -> list[str]:
    describers = [line for kind, rank in product(KINDS, RANKS) for line in describer(kind, rank)]
    return describers + [line for it in specifics(flavor) for line in it.lines()]

"""For each function, one in C that takes Fortran 77's arguments. fortran/src/glue.h converts them."""

from dataclasses import dataclass, field

from model import RANK, Flow, Function, Parameter, Role

from emit.c import NOTICE
from emit.fortran.names import Flavor


@dataclass
class Passing:
    """How one parameter gets to C, and back after a call that has succeeded."""

    argument: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def item(it: Parameter) -> str:
    return "int" if it.role is Role.HANDLE else it.item.replace("PINC_Offset", "Offset")


def text(it: Parameter) -> Passing:
    name = it.name
    if it.flow is Flow.IN:
        return Passing(f"c_text(&scratch, {name}, {name}_len)")
    room = f"*{it.length} + 1" if it.length else "TEXT_ROOM"
    before = [f"char *c_{name} = take(&scratch, {room}, 1);", f"if (c_{name}) *c_{name} = 0;"]
    return Passing(f"c_{name}", before, [f"set_text({name}, {name}_len, c_{name});"])


def handle(it: Parameter) -> Passing:
    name, kind = it.name, it.item.removeprefix("PINC_")
    given = f"FROM_FORTRAN({kind}, *{name})"
    if it.flow is Flow.IN:
        return Passing(given)
    before = f"{kind} c_{name}{f' = {given}' if it.flow is Flow.INOUT else ''};"
    return Passing(f"&c_{name}", [before], [f"*{name} = TO_FORTRAN(&scratch, {kind}, c_{name});"])


def per_axis(it: Parameter) -> Passing:
    name, base = it.name, int(it.role is Role.INDEX)
    axes = "axes" if it.axes == RANK else f"*{it.axes}"
    if it.is_nested:
        return Passing(f"reversed_columns(&scratch, {name}, {axes}, *num, {base})")
    kind = "ids" if it.item == "int" else "offsets"
    if it.flow is Flow.OUT:
        return Passing(name, after=[f"reverse_{kind}({name}, {axes});"])
    return Passing(f"reversed_{kind}(&scratch, {name}, {axes}{f', {base}' * (kind != 'ids')})")


def index(it: Parameter) -> Passing:
    name = it.name
    if it.length and it.flow is Flow.IN:
        return Passing(f"from_zero(&scratch, {name}, *{it.length})")
    if it.length:
        return Passing(name, after=[f"count_from_one({name}, *{it.length});"])
    if it.flow is Flow.IN:
        return Passing(f"*{name} - 1")
    # -1 says that there is no unlimited dimension, in Fortran too.
    return Passing(name, after=[f"if (*{name} >= 0) *{name} += 1;"])


def passing(it: Parameter) -> Passing:
    if it.axes:
        return per_axis(it)
    special = {Role.TEXT: text, Role.HANDLE: handle, Role.INDEX: index}.get(it.role)
    if special:
        return special(it)
    return Passing(it.name if it.is_array or it.flow is not Flow.IN else f"*{it.name}")


def body(function: Function) -> list[str]:
    parameters = function.parameters
    callee = function.name if function.name.startswith("pinc_") else f"NC({function.stem})"
    all_ = list(map(passing, parameters))
    call = f"{callee}({', '.join(it.argument for it in all_)})"
    if function.gives_text:
        return [f"set_text(text, text_len, {call});", "return NC_NOERR;"]

    lines = ["Scratch scratch;", "begin(&scratch);"]
    if any(it.axes == RANK for it in parameters):
        lines.append("int axes = rank_of(*ncid, *varid - 1);")
    for it in parameters:
        if it.role is Role.TEXT and it.length:
            # The first call only asks for the length.
            lines += [f"*{it.length} = 0;", call.replace(f"c_{it.name}", "NULL") + ";"]
    lines += [line for it in all_ for line in it.before]
    lines.append(f"int status = {call};")
    lines += [f"if (!status) {{ {line} }}" for it in all_ for line in it.after]
    return [*lines, "return finish(&scratch, status);"]


def definition(flavor: Flavor, function: Function) -> str:
    parameters = function.parameters
    declared = [f"{'const ' * (it.flow is Flow.IN)}{item(it)} *{it.name}" for it in parameters]
    texts = [it.name for it in parameters if it.role is Role.TEXT]
    if function.gives_text:
        declared.append("char *text")
        texts.append("text")
    declared += [f"size_t {name}_len" for name in texts]
    lines = "".join(f"    {line}\n" for line in body(function))
    return f"int {flavor.name(function)}_({', '.join(declared) or 'void'}) {{\n{lines}}}\n"


def source(flavor: Flavor) -> str:
    functions = [definition(flavor, it) for it in flavor.functions]
    return "\n".join([f'/* {NOTICE} */\n#include "glue.h"\n', *functions])

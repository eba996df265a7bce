"""The C headers, and the same declarations for cffi."""

from model import Constant, Function, Header, Item, Types
from table import CONSTANTS, HEADERS

NOTICE = "Generated from api/table by `make api`."
WIDTH = 100


def wrapped(head: str, parameters: list[str], tail: str) -> str:
    """A list in brackets, with its later lines under its first item."""
    words = [it + "," for it in parameters[:-1]] + [(parameters or ["void"])[-1] + ")" + tail]
    lines = [f"{head}({words[0]}"]
    for word in words[1:]:
        if len(lines[-1]) + len(word) >= WIDTH:
            lines.append(" " * len(head))
        lines[-1] += " " + word
    return "\n".join(lines)


def result(function: Function) -> str:
    return "const char *" if function.gives_text else "int "


def prototype(function: Function) -> str:
    head = result(function) + function.name
    parameters = [it.c_type + it.name for it in function.parameters]
    # The typed names are a line each, to be found with grep.
    if function.transfer or function.attribute:
        return f"{head}({', '.join(parameters)});"
    return wrapped(head, parameters, ";")


def source(item: Item) -> str:
    if isinstance(item, Function):
        return prototype(item)
    if isinstance(item, Constant):
        comment = f" /* {item.comment} */" if item.comment else ""
        return f"#define {item.name} {item.value}{comment}"
    return item.source if isinstance(item, Types) else item


def body(header: Header) -> str:
    return "\n".join(map(source, header.items))


def headers() -> dict[str, str]:
    return {f"include/{it.path}": f"/* {NOTICE} */\n{body(it)}\n" for it in HEADERS}


def cffi() -> str:
    """Types, functions, and the constants that are integers."""
    integers = [f"#define {it.name} {it.integer}" for it in CONSTANTS if it.integer is not None]
    declared = [it for one in HEADERS for it in one.items if isinstance(it, (Types, Function))]
    return "\n".join([*integers, *map(source, declared), ""])

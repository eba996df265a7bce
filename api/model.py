"""The types and helpers that the table is written with."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto


class Role(Enum):
    """What a parameter means, which decides how each language passes it."""

    NUMBER = auto()
    #: It counts from 0 in C, and from 1 in Fortran.
    INDEX = auto()
    #: A string that ends with a NUL.
    TEXT = auto()
    #: The values of a variable or an attribute.
    VALUES = auto()
    #: A group, an info, a datatype or a decomposition.
    HANDLE = auto()
    #: Only C can give it, so Fortran does not get the function.
    OPAQUE = auto()


class Flow(Enum):
    IN = auto()
    OUT = auto()
    INOUT = auto()


#: As the length of an array: the rank of the variable `varid` in the file `ncid`.
RANK = "the variable's rank"


@dataclass(frozen=True)
class Parameter:
    name: str
    #: The C type of one item.
    item: str
    role: Role = Role.NUMBER
    flow: Flow = Flow.IN
    is_array: bool = False
    #: For an array with an entry for each axis, which Fortran has in reverse: RANK, or the name of
    #: the parameter that gives the length.
    axes: str | None = None
    #: For another array that Fortran must convert: the parameter that gives its length.
    length: str | None = None
    #: It is an array of pointers to such arrays.
    is_nested: bool = False

    @property
    def c_type(self) -> str:
        """With the space or the star that the name follows."""
        if self.is_nested:
            return f"{self.item} *const *"
        item = self.item if self.item.endswith("*") else self.item + " "
        if self.flow is not Flow.IN:
            return item + "*"
        return f"const {item}*" if self.is_array else item


def number(name: str, item: str = "int") -> Parameter:
    return Parameter(name, item)


def offset(name: str) -> Parameter:
    return Parameter(name, "PINC_Offset")


def index(name: str, item: str = "int") -> Parameter:
    return Parameter(name, item, Role.INDEX)


def text(name: str) -> Parameter:
    return Parameter(name, "char", Role.TEXT, is_array=True)


def values(name: str, item: str = "void") -> Parameter:
    return Parameter(name, item, Role.VALUES, is_array=True)


def handle(name: str, item: str) -> Parameter:
    return Parameter(name, item, Role.HANDLE)


def comm(name: str = "comm") -> Parameter:
    return handle(name, "PINC_Comm")


def info(name: str = "info") -> Parameter:
    return handle(name, "PINC_Info")


def datatype(name: str) -> Parameter:
    return handle(name, "PINC_Datatype")


def opaque(name: str, c_type: str) -> Parameter:
    return Parameter(name, c_type, Role.OPAQUE)


def out(parameter: Parameter) -> Parameter:
    return replace(parameter, flow=Flow.OUT)


def inout(parameter: Parameter) -> Parameter:
    return replace(parameter, flow=Flow.INOUT)


def array(parameter: Parameter) -> Parameter:
    return replace(parameter, is_array=True)


def sized(parameter: Parameter, length: str) -> Parameter:
    return replace(parameter, is_array=True, length=length)


def per_axis(parameter: Parameter, length: str = RANK) -> Parameter:
    return replace(parameter, is_array=True, axes=length)


NCID, VARID, DIMID = number("ncid"), index("varid"), index("dimid")
NAME, XTYPE = text("name"), number("xtype", "nc_type")


@dataclass(frozen=True)
class ValueType:
    """A type of values in memory, as a function's name has it."""

    suffix: str
    c: str
    #: The variant of pinc-core's `DataType`.
    rust: str


@dataclass(frozen=True)
class Transfer:
    """What the name of a data function says."""

    verb: str
    form: str
    #: None if the caller gives a datatype.
    type: ValueType | None
    is_collective: bool

    @property
    def writes(self) -> bool:
        return self.verb.endswith("put")

    @property
    def is_queued(self) -> bool:
        return self.verb in ("iput", "iget", "bput")

    @property
    def is_multiple(self) -> bool:
        return self.verb in ("mput", "mget")


class Function:
    """An export of libpinc. It returns a code, unless `gives_text`."""

    def __init__(
        self,
        name: str,
        *parameters: Parameter,
        gives_text: bool = False,
        pnetcdf: bool = True,
        fortran: bool = True,
        transfer: Transfer | None = None,
        attribute: ValueType | None = None,
    ) -> None:
        self.name, self.parameters, self.gives_text = name, parameters, gives_text
        #: Whether the drop-in has it too, as ncmpi_*. Only an ncmpix_* function can be there.
        self.pnetcdf = pnetcdf and name.startswith("ncmpix_")
        self.fortran = fortran and all(it.role is not Role.OPAQUE for it in parameters)
        #: What a generated name stands for: a data call, or the type of an attribute in memory.
        self.transfer, self.attribute = transfer, attribute

    @property
    def stem(self) -> str:
        """The name without its first word."""
        return self.name.split("_", 1)[1]


@dataclass(frozen=True)
class Constant:
    name: str
    #: As C spells it.
    value: str
    comment: str = ""

    @property
    def integer(self) -> int | None:
        """Its value, if that is spelled as a plain `int`."""
        try:
            return int(self.value.strip("()"), 0)
        except ValueError:
            return None


def code(name: str, value: int, meaning: str) -> Constant:
    """A result of ncmpix_*, with what `ncmpix_strerror` says of it."""
    return Constant(name, f"({value})" if value else "0", meaning)


@dataclass(frozen=True)
class Types:
    """Declarations of types, in C."""

    source: str


#: A string is a comment, a line for the preprocessor or an empty line, and goes only to the header.
Item = Function | Constant | Types | str

BEGIN_C = '#ifdef __cplusplus\nextern "C" {\n#endif'
END_C = "#ifdef __cplusplus\n}\n#endif"


@dataclass(frozen=True)
class Header:
    #: Below include/.
    path: str
    items: list[Item]

    @property
    def functions(self) -> list[Function]:
        return [it for it in self.items if isinstance(it, Function)]

    @property
    def constants(self) -> list[Constant]:
        return [it for it in self.items if isinstance(it, Constant)]

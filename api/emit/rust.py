"""libpinc's exports and constants.

An export forwards to a plain function: `ncmpix_sync` to `ncmpix::sync`, `pinc_commux_rank` to
`commux::rank`, and `pinc_info_set` to `pinc::info_set`. So the compiler checks that the two agree.
"""

from model import Flow, Function, Parameter, Role, Transfer
from table import CONSTANTS, FUNCTIONS
from table.data import FORMS, one_request

from emit.c import NOTICE

TYPES = {
    "void": "u8",
    "char": "u8",
    "signed char": "i8",
    "unsigned char": "u8",
    "short": "i16",
    "unsigned short": "u16",
    "int": "i32",
    "unsigned int": "u32",
    "long": "i64",
    "long long": "i64",
    "unsigned long long": "u64",
    "int64_t": "i64",
    "size_t": "usize",
    "float": "f32",
    "double": "f64",
    "nc_type": "i32",
    "PINC_Offset": "i64",
    "PINC_CommuxReduceOp": "i32",
    "const char *": "*const c_char",
    "const char *const *": "In<Text>",
    "char *": "*mut c_char",
    "const PINC_Transport *": "In<u8>",
    "const PINC_Wire *": "In<u8>",
    "PINC_LogHandler": "Option<pinc::LogHandler>",
    "PINC_WaitHook": "Option<pinc_core::comm::internal::WaitHook>",
}


def name_of(parameter: Parameter) -> str:
    return "datatype" if parameter.name == "type" else parameter.name


def type_of(parameter: Parameter) -> str:
    item = "Handle" if parameter.role is Role.HANDLE else TYPES[parameter.item]
    if parameter.is_nested:
        return f"In<Out<{item}>>"
    if parameter.flow is not Flow.IN:
        return f"Out<{item}>"
    if parameter.role is Role.TEXT:
        return "Text"
    return f"In<{item}>" if parameter.is_array else item


def place(form: str) -> str:
    given = [it.name for it in FORMS[form]]
    fields = [
        f"{it.name}: {it.name}.input()" if it.name in given else f"{it.name}: In::default()"
        for it in FORMS["varm"]
    ]
    return {
        "var": "Place::Whole",
        "var1": "Place::Element(start.input())",
        "varn": "Place::List { num, starts, counts }",
    }.get(form, f"Place::Slab {{ {', '.join(fields)} }}")


def entry(one: Parameter) -> str:
    """Takes entry `i` of an array of mput or mget. It has `num` entries, and `i` stays below that."""
    if one.axes:
        return f"let {one.name} = unsafe {{ {one.name}s.at_or_null(i) }}; "
    return f'let {one.name} = unsafe {{ {one.name}s.at(i, "{one.name}s") }}?; '


def transfer(it: Transfer) -> str:
    buffer = "Buffer::flexible(buf.address(), bufcount, buftype)"
    if it.type:
        buffer = f"Buffer::typed(buf.address(), DataType::{it.type.rust})"
    item = f"Item {{ varid, place: {place(it.form)}, buffer: {buffer} }}"
    verb = "BufferedPut" if it.verb == "bput" else "Put" if it.writes else "Get"
    if it.is_queued:
        return f"data::post(ncid, Verb::{verb}, {item}, request)"
    items = f"1, &|_| Ok({item})"
    if it.is_multiple:
        items = f"num, &|i| {{ {''.join(map(entry, one_request(it)))}Ok({item}) }}"
    return f"data::now(ncid, Verb::{verb}, {str(it.is_collective).lower()}, {items})"


def call(function: Function) -> str:
    if function.transfer:
        return transfer(function.transfer)
    arguments = list(map(name_of, function.parameters))
    if function.attribute:
        path = "ncmpix::put_att_from" if function.stem.startswith("put") else "ncmpix::get_att_as"
        arguments[-1] = f"buf.cast(), Some(DataType::{function.attribute.rust})"
    elif function.name.startswith(("ncmpix_", "pinc_commux_")):
        path = function.name.removeprefix("pinc_").replace("_", "::", 1)
    else:
        path = f"pinc::{function.stem}"
    return f"{path}({', '.join(arguments)})"


def export(function: Function) -> str:
    parameters = ", ".join(f"{name_of(it)}: {type_of(it)}" for it in function.parameters)
    guard = "guard_commux" if function.name.startswith("pinc_commux_") else "guard"
    result, body = "i32", f'{guard}("{function.name}", &|| {call(function)})'
    if function.gives_text:
        result, body = "*const c_char", call(function)
    head = f'#[unsafe(no_mangle)] unsafe extern "C" fn {function.name}'
    return f"{head}({parameters}) -> {result} {{ {body} }}"


def constants() -> list[str]:
    integers = [it for it in CONSTANTS if it.integer is not None]
    codes = [it for it in integers if it.comment and it.name.startswith("NC_")]
    return [
        *(f"pub(crate) const {it.name}: i32 = {it.value.strip('()')};" for it in integers),
        "const CODES: &[(i32, &CStr, &CStr)] = &[",
        *(f'    ({it.name}, c"{it.name}", c"{it.comment}"),' for it in codes),
        "];",
    ]


def sources() -> dict[str, str]:
    files = {"exports": list(map(export, FUNCTIONS)), "constants": constants()}
    return {
        f"pinc-ffi/generated/{name}.rs": "\n".join([f"// {NOTICE}", *lines, ""])
        for name, lines in files.items()
    }

"""The public names, against their record. With PINC_WRITE_SURFACE set, new ones are added."""

import enum
import importlib.metadata
import inspect
import os
import pkgutil

import pinc
from pinc._encoding import Encoding
from support import ROOT

RECORD = ROOT / "tests/surface/python.txt"
# The special methods whose use the manual or a docstring shows.
SPECIAL = {
    "__enter__",
    "__exit__",
    "__getattr__",
    "__getitem__",
    "__init__",
    "__len__",
    "__setattr__",
    "__setitem__",
}


def describe(name, thing):
    """A line for the name and one for each parameter, so that a new parameter removes no line."""
    yield name
    if inspect.isfunction(thing):
        parameters = [
            it for it in inspect.signature(thing).parameters.values() if it.name != "self"
        ]
        for place, it in enumerate(parameters):
            where = f"{place}: " if it.kind <= it.POSITIONAL_OR_KEYWORD else ""
            yield f"{name}({where}{it.replace(annotation=it.empty)})"


def members(kind):
    """The public ones, and operators. A Dimension or a Variable is made only by its Dataset."""
    for base in kind.__mro__[:-1]:
        for name in vars(base):
            if name == "__init__" and kind in (pinc.Dimension, pinc.Variable):
                continue
            if name in SPECIAL or not name.startswith("_"):
                yield name, inspect.getattr_static(kind, name)


def surface():
    for name in {*pinc.__all__, *(it for it in vars(pinc) if not it.startswith("_"))}:
        thing = getattr(pinc, name)
        yield from describe(name, thing)
        if isinstance(thing, enum.EnumMeta):
            yield from (f"{name}.{it.name} = {it.value}" for it in thing)
        elif inspect.isclass(thing):
            for inner, member in members(thing):
                is_operator = inner.startswith("__") and inner != "__init__"
                yield from describe(f"{name}.{inner}", None if is_operator else member)
    yield from (it.name for it in pkgutil.iter_modules(pinc.__path__) if it.name[0] != "_")
    # `createVariable` takes these through `**encoding`.
    for name, default in Encoding._field_defaults.items():
        if f"`{name}" in pinc.Dataset.createVariable.__doc__:
            yield f"Dataset.createVariable({name}={default!r})"
    for it in importlib.metadata.distribution("pinc").entry_points:
        yield f"{it.group}: {it.name}"


def test_the_surface_is_recorded():
    found, recorded = set(surface()), set(RECORD.read_text().splitlines())
    assert not recorded - found, "these are promised, and must stay"
    if "PINC_WRITE_SURFACE" in os.environ:
        RECORD.write_text("".join(f"{line}\n" for line in sorted(found)))
    else:
        assert not found - recorded, "hide these, or promise them with `make surface`"


def test_all_of_it_has_docstrings():
    for name in pinc.__all__:
        thing = getattr(pinc, name)
        assert not callable(thing) or thing.__doc__, name
        if inspect.isclass(thing) and thing is not pinc.ReduceOp:
            for inner, member in members(thing):
                assert inner.startswith("_") or member.__doc__, f"{name}.{inner}"

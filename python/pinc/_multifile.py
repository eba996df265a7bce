"""Several files, read as one."""

from __future__ import annotations

import contextlib
import functools
import glob
import math
import os
from collections.abc import Iterable, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Array
from ._dataset import Dataset
from ._dates import date2num, num2date
from ._dimension import Dimension
from ._selection import Axis, Selection, select
from ._variable import Variable

if TYPE_CHECKING:
    from typing_extensions import Self

_SETTINGS = ("auto_mask", "auto_scale", "auto_maskandscale", "always_mask", "auto_chartostring")


def _set_all(parts: Iterable[object], setter: str, value: bool) -> None:
    for part in parts:
        getattr(part, setter)(value)


class _JoinedDimension(Dimension):
    def __init__(self, parts: Sequence[Dimension]) -> None:
        self._name, self._fixed_length = parts[0].name, sum(map(len, parts))

    def isunlimited(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<pinc.Dimension {self._name!r} of several files: {len(self)}>"


def _index(axis: Axis) -> slice | Array:
    if not isinstance(axis, range):
        return axis
    return slice(axis.start, axis.stop if axis.stop >= 0 else None, axis.step) if axis else slice(0)


class _Joined:
    """A variable whose first axis runs through all files. Each unpacks its part by its own attributes."""

    def __init__(self, parts: Sequence[Variable], dimension: Dimension) -> None:
        self._parts, self._dimensions = parts, (dimension, *parts[0].get_dims()[1:])
        self._starts = np.cumsum([0, *map(len, parts)])
        self.shape = tuple(map(len, self._dimensions))
        self.size = math.prod(self.shape)

    def get_dims(self) -> tuple[Dimension, ...]:
        """Its dimensions."""
        return self._dimensions

    def _read(self, part: Variable, key: tuple[Any, ...]) -> Any:
        return part[key]

    def __getitem__(self, key: Any) -> Any:
        selection = select(key, self._dimensions, None)
        if not isinstance(selection, Selection):
            raise TypeError("a Decomposition does not select from several files")
        records, rest = (
            np.asarray(selection.axes[0], np.int64),
            list(map(_index, selection.axes[1:])),
        )
        owners = np.searchsorted(self._starts, records, "right") - 1
        pieces = [
            self._read(self._parts[it], (records[owners == it] - self._starts[it], *rest))
            for it in (np.unique(owners) if len(records) else [0])
        ]
        is_masked = any(map(np.ma.isMaskedArray, pieces))
        values = (np.ma.concatenate if is_masked else np.concatenate)(pieces)
        if (np.diff(owners) < 0).any():
            values = values[np.argsort(np.argsort(owners, kind="stable"))]
        # Characters that have become strings have one axis less.
        return values.reshape(selection.shape[: -1 if values.ndim < len(self.shape) else None])[()]

    def __getattr__(self, name: str) -> Any:
        """Its name, type and attributes are those of the first file."""
        if name.startswith("__") or name in ("_parts", "read_into"):
            raise AttributeError(name)
        if name.removeprefix("set_") in _SETTINGS:
            return functools.partial(_set_all, self._parts, name)
        return getattr(self._parts[0], name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values: Array = np.asanyarray(self[...], dtype)
        return values

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return (
            f"<pinc.Variable {self._parts[0]._declaration()} of several files, shape {self.shape}>"
        )


class MFTime(_Joined):
    """A time variable of an `MFDataset`, whose files may differ in their units.

    Its values are in `units` and `calendar`: by default those of the first file.
    """

    def __init__(self, time: Any, units: str | None = None, calendar: str | None = None) -> None:
        super().__init__(time._parts, time.get_dims()[0])
        calendars = {it.__dict__.get("calendar", calendar or "standard") for it in self._parts}
        if len(calendars) > 1:
            raise ValueError(f"the files have different calendars: {sorted(calendars)}")
        self.units, self.calendar = units or time.units, calendar or calendars.pop()

    def _read(self, part: Variable, key: tuple[Any, ...]) -> Any:
        if part.units == self.units or not part[key].size:
            return part[key]
        return date2num(num2date(part[key], part.units, self.calendar), self.units, self.calendar)


class MFDataset:
    """Files that continue each other along one dimension, to read as a `Dataset`. All stay open.

    Attributes, and variables that do not start with that dimension, are those of the master file.

    Args:
        files: Their paths in order, or a pattern such as "history_*.nc", whose matches are sorted.
        check: Whether the other dimensions must have the same names in all files, and the
            variables the same types. Their lengths are always compared.
        aggdim: The dimension; by default the unlimited one.
        exclude: Variables that are not to be joined.
        master_file: By default the first.
    """

    def __init__(
        self,
        files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        check: bool = False,
        aggdim: str | None = None,
        exclude: Iterable[str] = (),
        master_file: str | os.PathLike[str] | None = None,
    ) -> None:
        is_pattern = isinstance(files, (str, os.PathLike))
        paths = sorted(glob.glob(os.fspath(files))) if is_pattern else list(map(os.fspath, files))  # type: ignore[arg-type]
        if not paths:
            raise FileNotFoundError(f"there are no files in {files!r}")
        if master_file is not None and os.fspath(master_file) not in paths:
            raise ValueError(f"the master file {master_file!r} is not among the files")
        with contextlib.ExitStack() as stack:
            self._parts = [stack.enter_context(Dataset(path)) for path in paths]
            self._master = self._parts[paths.index(os.fspath(master_file or paths[0]))]
            self._join(aggdim, set(exclude), check)
            self._closing = stack.pop_all()

    def _join(self, name: str | None, excluded: set[str], is_strict: bool) -> None:
        master = self._master
        name = name or next(
            (it.name for it in master.dimensions.values() if it.isunlimited()), None
        )
        if name is None:
            raise OSError(f"{master.filepath()!r} has no unlimited dimension; give aggdim")
        for part in self._parts:
            if name not in part.dimensions:
                raise OSError(f"{part.filepath()!r} has no dimension {name!r}")
        dimension = _JoinedDimension([it.dimensions[name] for it in self._parts])
        variables: dict[str, Any] = dict(master.variables)

        def form(it: Variable) -> tuple[object, ...]:
            return it.dimensions[:1], it.shape[1:], is_strict and (it.dimensions, it.dtype)

        for own, variable in master.variables.items():
            if variable.dimensions[:1] != (name,) or own in excluded:
                continue
            for part in self._parts:
                if own not in part or form(part[own]) != form(variable):
                    raise OSError(
                        f"{part.filepath()!r} has no {variable._declaration()} like the master's"
                    )
            variables[own] = _Joined([it[own] for it in self._parts], dimension)
        self.dimensions = MappingProxyType({**master.dimensions, name: dimension})
        self.variables = MappingProxyType(variables)

    def get_variables_by_attributes(self, **attributes: Any) -> list[Any]:
        """As that of `Dataset`."""
        return [self[it.name] for it in self._master.get_variables_by_attributes(**attributes)]

    def close(self) -> None:
        """Closes all files."""
        self._closing.close()

    def __getitem__(self, name: str) -> Any:
        return self.variables[self._master[name].name]

    def __contains__(self, name: object) -> bool:
        return name in self._master

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_master", "_parts"):
            raise AttributeError(name)
        if name.removeprefix("set_") in _SETTINGS:
            return functools.partial(_set_all, self._parts, name)
        return getattr(self._master, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<pinc.MFDataset of {len(self._parts)} files, with {', '.join(map(repr, self.variables))}>"

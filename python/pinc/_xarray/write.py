"""`to_netcdf`: defines what the datasets need, and writes their values."""

from __future__ import annotations

import contextlib
import operator
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray
from xarray.coding.times import decode_cf_datetime

from .._dataset import Dataset
from .._group import Group, world
from .._job import ReduceOp
from .._opening import Memory
from .._variable import Variable
from . import blocks
from .encode import encode, storage, with_characters


@dataclass
class Request:
    """The arguments that hold for all groups."""

    mode: str
    format: str | None
    compute: bool
    append_dim: Hashable | None
    region: dict[Hashable, slice | int]
    hints: dict[str, object]


class Node(NamedTuple):
    """What goes to one group."""

    path: str
    dataset: xarray.Dataset
    encoding: Mapping[Hashable, Mapping[str, Any]]
    unlimited: set[Hashable]


class Assignment(NamedTuple):
    """The values for one variable, and where they start."""

    variable: Variable
    values: Any
    start: list[int]


def _node(path: str, dataset: xarray.Dataset, encoding: Any, unlimited: Any) -> Node:
    if unlimited is None:
        unlimited = set(dataset.encoding.get("unlimited_dims", ())) & set(dataset.dims)
    elif isinstance(unlimited, str) or not isinstance(unlimited, Iterable):
        unlimited = [unlimited]
    if unknown := set(unlimited) - set(dataset.dims):
        raise ValueError(f"the dataset has no dimension {unknown.pop()!r} to be unlimited")
    return Node(path.strip("/"), dataset, encoding or {}, set(unlimited))


def _nodes(given: Any, group: str | None, encoding: Any, unlimited: Any) -> list[Node]:
    if isinstance(given, xarray.DataArray):
        # xarray's `open_dataarray` knows this name.
        given = given.to_dataset(name=given.name or "__xarray_dataarray_variable__")
    if isinstance(given, xarray.Dataset):
        return [_node(group or "", given, encoding, unlimited)]
    if not isinstance(given, xarray.DataTree):
        raise TypeError(f"a Dataset, DataArray or DataTree is needed, not {type(given).__name__}")
    return [
        _node(
            f"{(group or '').strip('/')}/{'' if it is given else it.relative_to(given)}",
            it.to_dataset(inherit=it is given),
            (encoding or {}).get(it.path),
            (unlimited or {}).get(it.path),
        )
        for it in given.subtree
    ]


def _starts(dataset: xarray.Dataset, region: Mapping[Hashable, slice | int]) -> dict[Hashable, int]:
    starts = {}
    for name, given in region.items():
        if name not in dataset.sizes:
            continue
        part = given if isinstance(given, slice) else slice(given, None)
        start, length = operator.index(part.start or 0), dataset.sizes[name]
        if start < 0 or part.step not in (None, 1) or part.stop not in (None, start + length):
            raise ValueError(f"the region {given} does not suit the {length} values along {name!r}")
        starts[name] = start
    return starts


def _is_same_time(stored: Mapping[str, Any], encoded: Mapping[Hashable, Any]) -> bool:
    """Whether numbers mean the same. xarray spells units its own way."""
    own, other = (str(it.get("units", "")) for it in (stored, encoded))
    if " since " not in own or " since " not in other:
        return own == other or not other
    own_dates, other_dates = (
        decode_cf_datetime(np.arange(2), it, stored.get("calendar"), True) for it in (own, other)
    )
    return bool(np.array_equal(own_dates, other_dates))


class _Definer:
    """Makes the definitions of one group."""

    def __init__(self, file: Dataset, node: Node, request: Request, ranks: Group | None) -> None:
        self._home = file.createGroup(node.path) if node.path else file
        self._node, self._ranks, self._append_dim = node, ranks, request.append_dim
        self._starts = _starts(node.dataset, request.region)
        self._divided = set(self._starts)
        appended = self._dimension(self._append_dim)
        self._is_appended = appended is not None
        if appended is not None:
            if not appended.isunlimited():
                raise ValueError(
                    f"cannot append along {self._append_dim!r}, which is not unlimited"
                )
            self._starts[self._append_dim] = self._starts.get(self._append_dim, 0) + len(appended)

    def _dimension(self, name: Hashable, is_inherited: bool = True) -> Any:
        group: Dataset | None = self._home
        while group is not None and name not in group.dimensions:
            group = group.parent if is_inherited else None
        return None if group is None else group.dimensions[str(name)]

    def _largest(self, numbers: Mapping[Hashable, int]) -> dict[Hashable, int]:
        own = list(numbers.values())
        if self._ranks:
            own = self._ranks.allreduce(np.array(own, np.int64), ReduceOp.MAX).tolist()
        return dict(zip(numbers, own, strict=True))

    def _with_characters(self, variables: dict[Hashable, xarray.Variable]) -> None:
        texts = {name: it.dtype.itemsize for name, it in variables.items() if it.dtype.kind == "S"}
        for name, length in self._largest(texts).items():
            stored = self._home.variables.get(str(name)) if self._is_appended else None
            if stored is not None and stored.ndim > variables[name].ndim:
                if length > stored.shape[-1]:
                    raise ValueError(
                        f"{name!r} has room for {stored.shape[-1]} characters, not {length}"
                    )
                text = with_characters(variables[name], name, stored.shape[-1])
                variables[name] = xarray.Variable(stored.dimensions, text.data, text.attrs)
            else:
                variables[name] = with_characters(variables[name], name, length)

    def _define_dimensions(self, variables: Iterable[xarray.Variable]) -> None:
        sizes = {name: size for it in variables for name, size in it.sizes.items()}
        ends = self._largest({name: self._starts.get(name, 0) + it for name, it in sizes.items()})
        unlimited = self._node.unlimited | {self._append_dim}
        for name in sorted(ends, key=lambda it: it not in unlimited):
            if name not in self._starts and sizes[name] != ends[name]:
                raise ValueError(
                    f"ranks differ in the length of {name!r}, and give no region for it"
                )
            known = self._dimension(name)
            fits = known is not None and (
                len(known) == ends[name] or (name in self._divided and len(known) > ends[name])
            )
            own = self._dimension(name, is_inherited=False)
            grows = (
                known is not None
                and known.isunlimited()
                and (name in self._starts or not len(known))
            )
            if own is not None and not (fits or grows):
                raise ValueError(f"the file has {len(own)} values along {name!r}, not {ends[name]}")
            if not (fits or grows):
                self._home.createDimension(str(name), None if name in unlimited else ends[name])

    def _define(self, name: Hashable, encoded: xarray.Variable) -> Variable:
        home, attributes = self._home, {str(key): value for key, value in encoded.attrs.items()}
        dimensions = tuple(map(str, encoded.dims))
        if (variable := home.variables.get(str(name))) is not None:
            if variable.dimensions != dimensions:
                raise ValueError(f"{name!r} has the dimensions {variable.dimensions} in the file")
            if not self._is_appended:
                variable.setncatts(attributes)
            elif not _is_same_time(variable.__dict__, encoded.attrs) and "calendar" in attributes:
                raise ValueError(f"the file's {variable.units!r} cannot express the new {name!r}")
            return variable
        options = storage(encoded, name in self._node.encoding, home)
        lengths = [self._dimension(it) for it in dimensions]
        is_chunked = options.get("compression") or any(it.isunlimited() for it in lengths)
        chunks = options.get("chunksizes")
        if chunks is None and is_chunked and encoded.chunks and not self._ranks:
            chunks = blocks.chunks_within(encoded.data.chunksize, encoded.dtype.itemsize)
        if chunks is not None and len(chunks) == len(lengths):
            pairs = zip(chunks, lengths, strict=True)
            options["chunksizes"] = [n if it.isunlimited() else min(n, len(it)) for n, it in pairs]
        fill_value = attributes.pop("_FillValue", None)
        variable = home.createVariable(
            str(name), encoded.dtype, dimensions, fill_value=fill_value, **options
        )
        variable.setncatts(attributes)
        return variable

    def define(self) -> list[Assignment]:
        node, open_ended = self._node, {*self._starts, self._append_dim}
        encoded = encode(node.dataset, self._home, node.encoding, open_ended, self._is_appended)
        variables = encoded.variables
        if self._is_appended:
            known = self._home.variables
            variables = {
                n: it
                for n, it in variables.items()
                if self._append_dim in it.dims or n not in known
            }
        self._with_characters(variables)
        self._define_dimensions(variables.values())
        for name, value in encoded.attributes.items():
            if not (self._is_appended and name in self._home.ncattrs()):
                self._home.setncattr(str(name), value)
        assignments = []
        for name, it in variables.items():
            variable = self._define(name, it)
            variable.set_auto_maskandscale(False)
            is_own = not self._ranks or self._ranks.rank == 0 or self._divided.intersection(it.dims)
            start = [self._starts.get(dim, 0) for dim in it.dims]
            assignments.append(Assignment(variable, it.data if is_own else None, start))
        return assignments


def _put(assignment: Assignment) -> None:
    values = np.asarray(assignment.values)
    key = tuple(slice(0, it) for it in values.shape)
    assignment.variable[blocks.shifted(key, assignment.start)] = values


def _write_together(file: Dataset, assignments: list[Assignment]) -> None:
    """Each rank computes its region of one variable at a time."""
    for assignment in assignments:
        if assignment.variable.dtype is not str:
            with file.batch():
                if assignment.values is not None:
                    _put(assignment)
        elif assignment.values is not None:
            _put(assignment)
        else:
            assignment.variable._skip_strings()


def _is_lazy(values: Any) -> bool:
    return hasattr(values, "__dask_graph__") and values.size > 0


def _open(path: str, request: Request, ranks: Group | None, is_whole: bool) -> Dataset:
    """A new file is atomic if `is_whole`, which means that this call writes all its values."""
    mode: Any = "a" if request.append_dim is not None and request.mode == "w" else request.mode
    if mode not in ("w", "x", "a"):
        raise ValueError(f"the mode is 'w', 'x' or 'a', not {mode!r}")
    atomic = is_whole and mode != "a"
    # Ranks that differ in an attribute have encoded their values differently.
    hints = {"sync_on_close": False, "strict": True, **request.hints}
    format = request.format or "NETCDF4"
    file = Dataset(path, mode, format=format, comm=ranks, atomic=atomic, hints=hints)
    if atomic and not ranks and not request.region:
        file.set_fill_off()
    return file


def write(
    given: Any,
    path: Any,
    request: Request,
    group: str | None,
    encoding: Any,
    unlimited_dims: Any,
    parallel: bool,
    comm: object,
) -> Any:
    ranks = Group(comm) if comm is not None else world() if parallel else None
    ranks = ranks if ranks and ranks.size > 1 else None
    nodes = _nodes(given, group, encoding, unlimited_dims)
    if unknown := request.region.keys() - {dim for it in nodes for dim in it.dataset.dims}:
        raise ValueError(
            f"the region names {unknown.pop()!r}, which is no dimension of the dataset"
        )
    if (ranks or path is None) and not request.compute:
        raise ValueError("compute=False is for one process, and for a path")
    if ranks and not request.region:
        raise ValueError(
            "on several ranks, each gives its region; for one dataset, call this on one"
        )
    memory = Memory() if path is None else None
    arrays = [it.data for node in nodes for it in node.dataset.variables.values() if it.chunks]
    is_local = request.compute and bool(
        ranks or memory or not arrays or blocks.is_in_this_process(arrays)
    )
    path = memory.path if memory else os.path.expanduser(path)

    with _open(path, request, ranks, is_local and not memory) as file:
        assignments = [it for node in nodes for it in _Definer(file, node, request, ranks).define()]
        lazy = [] if ranks else [it for it in assignments if _is_lazy(it.values)]
        if ranks:
            _write_together(file, assignments)
        for assignment in [] if ranks else assignments:
            if not _is_lazy(assignment.values):
                _put(assignment)
        arrays = [blocks.aligned(it.values, it.variable, it.start) for it in lazy]
        if is_local and lazy:
            targets = [blocks.LocalTarget(it.variable, it.start) for it in lazy]
            with _locally(bool(memory)):
                blocks.store(arrays, targets).compute()
        elif not is_local:
            places = [
                blocks.RemoteTarget.of(it.variable, it.start, it.values.shape, request.hints)
                for it in lazy
            ]
    if is_local:
        return memoryview(memory.read()) if memory else None
    delayed = blocks.store(arrays, places)
    return delayed.compute() if request.compute else delayed


def _locally(is_needed: bool) -> contextlib.AbstractContextManager[object]:
    import dask

    return dask.config.set(scheduler="threads") if is_needed else contextlib.nullcontext()

"""Files."""

from __future__ import annotations

import contextlib
import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType, TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _records, _tensors, _transfer
from ._arrays import DTYPES, type_number
from ._attributes import Attributes, normal, printable
from ._comm import SELF
from ._contents import Contents, Members
from ._dimension import Dimension
from ._encoding import Encoding
from ._file import File
from ._group import Group, world
from ._library import encode, ffi, lib
from ._names import Names
from ._opening import Memory, refuse
from ._packing import as_fill_value
from ._variable import Settings, Variable

if TYPE_CHECKING:
    from typing_extensions import Self

_Named = TypeVar("_Named", Dimension, Variable)

# For each format: its flag for creating, and its NC_FORMAT_ number.
_FORMATS = {
    "NETCDF3_CLASSIC": (lib.NC_CLASSIC_MODEL, lib.NC_FORMAT_CLASSIC),
    "NETCDF3_64BIT_OFFSET": (lib.NC_64BIT_OFFSET, lib.NC_FORMAT_64BIT_OFFSET),
    "NETCDF3_64BIT": (lib.NC_64BIT_OFFSET, lib.NC_FORMAT_64BIT_OFFSET),
    "NETCDF3_64BIT_DATA": (lib.NC_64BIT_DATA, lib.NC_FORMAT_64BIT_DATA),
    "NETCDF4": (lib.NC_NETCDF4, lib.NC_FORMAT_NETCDF4),
    "NETCDF4_CLASSIC": (lib.NC_NETCDF4 | lib.NC_CLASSIC_MODEL, lib.NC_FORMAT_NETCDF4_CLASSIC),
}
# netCDF4-python's modes without a buffer. pinc never has one.
_UNBUFFERED = {"rs": "r", "r+s": "r+", "ws": "w", "as": "a"}


def _hint(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_string(datatype: DTypeLike) -> bool:
    dtype = np.dtype(datatype)
    return dtype.kind in "UOT" or (dtype.kind == "S" and dtype.itemsize > 1)


def _open(comm: Any, path: str, mode: str, flags: int, hints: Mapping[str, str]) -> File:
    if mode == "r":
        return File(path, hints, comm)
    if mode in ("a", "r+"):
        try:
            return File(path, hints, comm, lib.NC_WRITE)
        except FileNotFoundError:
            if mode == "r+":
                raise
    return File(path, hints, comm, flags | (0 if mode == "w" else lib.NC_NOCLOBBER), create=True)


def _find(items: Mapping[str, _Named], name: str, kind: type[Exception], what: str) -> _Named:
    found = items.get(name)
    if found is None and (found := items.get(normal(name))) is None:
        raise kind(f"there is no {what} {name!r}")
    return found


@contextlib.contextmanager
def _refreshing(refresh: Callable[[], None]) -> Iterator[None]:
    """Calls `refresh` after the block, even if Ctrl-C interrupts the block or the first call."""
    try:
        yield
        refresh()
    except BaseException:
        refresh()
        raise


class Dataset(Attributes):
    """A NetCDF file or one of its groups, spelled as in netCDF4-python. Use it in a `with`.

    On several ranks, opening, closing and every definition are made by all alike, and access to
    data is collective until `set_collective(False)`.

    If it is only for reading, it can be pickled and used after a fork. It then belongs to that
    process alone.

    Args:
        filename: The path.
        mode: "r" reads, "w" creates or replaces, "x" creates unless the file exists, "r+" changes
            a file, and "a" changes it or else creates it. "rs", "r+s", "ws" and "as" are the same.
        clobber: If false, "w" is "x".
        format: For a new file: "NETCDF3_64BIT_DATA" (CDF-5), "NETCDF3_64BIT_OFFSET" (CDF-2),
            "NETCDF3_CLASSIC" (CDF-1), "NETCDF4" or "NETCDF4_CLASSIC".
        parallel: All ranks of the job open it together. Otherwise it is this process's alone.
        comm: The ranks that open it instead: a `Group`, a process group of torch.distributed, or a
            communicator of mpi4py.
        atomic: A new file appears under its name only at a good close, whole and durable.
        keep_previous: It is atomic, and the file that it replaces gets `.previous` after its name.
        background: Collective writes copy their values and return, within this many bytes, such
            as "512M". Their failures come from a later batch, `flush`, `sync` or `close`.
        hints: Any others of libpinc's hints.
        memory: The bytes of a file, to read. They are copied, and `filename` is only a name.
        diskless: A new file stays in memory, and is gone at `close`, unless `persist` is set.
    """

    __slots__ = ("_contents", "_dimensions", "_variables")

    def __init__(
        self,
        filename: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        mode: Literal["r", "w", "x", "r+", "a", "rs", "r+s", "ws", "as"] = "r",
        clobber: bool = True,
        format: str = "NETCDF3_64BIT_DATA",
        *,
        parallel: bool = False,
        comm: object = None,
        atomic: bool = False,
        keep_previous: bool = False,
        background: int | str = 0,
        hints: Mapping[str, object] | None = None,
        memory: Any = None,
        diskless: bool = False,
        persist: bool = False,
    ) -> None:
        group = Group(comm) if comm is not None else world() if parallel else None
        handle = group._handle if group else SELF
        is_diskless = diskless and not persist and mode not in ("r", "rs")
        access = _UNBUFFERED.get(mode, mode) if isinstance(mode, str) else mode
        try:
            path = os.fsdecode(filename)
            if access not in ("r", "w", "x", "r+", "a"):
                raise ValueError(f"the mode is 'r', 'w', 'x', 'r+' or 'a', not {mode!r}")
            if format not in _FORMATS and access not in ("r", "r+"):
                raise ValueError(f"the format is one of {', '.join(_FORMATS)}, not {format!r}")
            if (atomic or keep_previous) and access not in ("w", "x"):
                raise ValueError(f"atomic is for the modes 'w' and 'x', not {mode!r}")
            if memory is not None and (access != "r" or group):
                raise ValueError("memory is for the mode 'r', in one process")
            if is_diskless and (access not in ("w", "x") or group):
                raise ValueError("diskless is for a new file, in one process")
            named = {
                "atomic": bool(atomic),
                "keep_previous": bool(keep_previous),
                "background": background,
            }
            given = {"infinity": "keep", **(hints or {})}
            given |= {key: value for key, value in named.items() if value}
            texts = {key: _hint(value) for key, value in given.items()}
        except Exception:
            refuse(lib.ncmpix_create if access in ("w", "x") else lib.ncmpix_open, handle)
            raise
        flags, _ = _FORMATS.get(format, (0, 0))
        access = "x" if access == "w" and not clobber else access
        if memory is not None:
            file = File(path, texts, memory=Memory(memory))
        elif is_diskless:
            file = File(path, texts, flags=flags, create=True, memory=Memory())
        else:
            file = _open(handle, path, access, flags, texts)
        self._adopt(file, Contents(file), "")

    def _adopt(self, file: File, contents: Contents, home: str) -> None:
        self._file, self._varid, self._home, self._contents = file, lib.NC_GLOBAL, home, contents
        self._dimensions: Names[Dimension] = contents.groups[home].dimensions
        self._variables: Names[Variable] = contents.groups[home].variables

    def _view(self, home: str) -> Dataset:
        """A group of the same file."""
        group = Dataset.__new__(Dataset)
        group._adopt(self._file, self._contents, home)
        return group

    def _path_to(self, name: str) -> bytes:
        """The path of `name`, for libpinc. In netCDF-4, a leading slash means the root."""
        path = encode(name)
        is_absolute = self._file.has_groups and path.startswith(b"/")
        return path.lstrip(b"/") if is_absolute else encode(self._home) + path

    def _ancestry(self, home: str) -> Iterator[Members]:
        """The group at `home`, if it exists, and then its ancestors."""
        ends = [end for end in range(len(home), -1, -1) if not end or home[end - 1] == "/"]
        return filter(None, (self._contents.groups.get(home[:end]) for end in ends))

    def _dimension_id(self, dimension: str | Dimension, home: str) -> int:
        if isinstance(dimension, Dimension) and dimension._file is self._file:
            return dimension._dimid
        name = dimension.name if isinstance(dimension, Dimension) else dimension
        for members in self._ancestry(home):
            with contextlib.suppress(KeyError):
                return _find(members.dimensions, name, KeyError, "dimension")._dimid
        raise ValueError(f"there is no dimension {name!r}")

    def _dimension(self, name: str) -> Dimension:
        return self._contents.dimensions[self._dimension_id(name, self._home)]

    def _all_variables(self) -> Iterator[Variable]:
        """Those of this group, and of the groups in it."""
        return (it for it in self._contents.variables if it._home.startswith(self._home))

    @property
    def groups(self) -> Mapping[str, Dataset]:
        """The groups in this one by name, in the file's order. `ds[name]` is one of them."""
        paths = (self._file.split(path[:-1]) for path in self._file.groups)
        names = [name for home, name in paths if home == self._home]
        return MappingProxyType({name: self._view(f"{self._home}{name}/") for name in names})

    @property
    def parent(self) -> Dataset | None:
        """The group that this one is in."""
        return self._view(self._file.split(self._home[:-1])[0]) if self._home else None

    @property
    def dimensions(self) -> Mapping[str, Dimension]:
        """The dimensions by name, in the file's order."""
        return MappingProxyType(self._dimensions)

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The variables by name, in the file's order. `ds[name]` is one of them."""
        return MappingProxyType(self._variables)

    @property
    def data_model(self) -> str:
        """The format, such as "NETCDF3_64BIT_DATA"."""
        return next(name for name, (_, its) in _FORMATS.items() if its == self._file.format)

    file_format = data_model

    @property
    def disk_format(self) -> str:
        """What holds the data model: "NETCDF3" or "HDF5"."""
        return "HDF5" if self._file.is_netcdf4 else "NETCDF3"

    @property
    def ncid(self) -> int:
        """libpinc's id of the file, for a C extension that reads or writes it too.

        The file is laid out first, so this is collective after a definition. The C code must leave
        it open and in data mode, and must not change definitions.
        """
        with self._file.lock:
            self._file.check_no_batch("give the file to C")
            self._file.begin_writes()
            return self._file.ncid

    def filepath(self, encoding: str | None = None) -> str:
        """The path that it was opened by. It is decoded already, so `encoding` has no effect."""
        return self._file.path

    def isopen(self) -> bool:
        """Whether it has not been closed."""
        return self._file.is_open

    def createGroup(self, groupname: str) -> Dataset:
        """Adds a group to a netCDF-4 file, unless it is there. A path adds all its groups."""
        with self._file.definition():
            path = self._path_to(groupname).rstrip(b"/")
            home = normal(path.decode()) + "/"
            if home not in self._contents.groups:
                with _refreshing(self._contents.refresh):
                    self._file.call(lib.ncmpix_def_group, path)
        return self._view(home)

    def createDimension(self, dimname: str, size: int | None = None) -> Dimension:
        """Adds a dimension. With a size of None or 0, it is unlimited."""
        file = self._file
        with file.definition():
            length = 0 if size is None else operator.index(size)
            with _refreshing(self._contents.refresh):
                dimid: int = file.ask("int", lib.ncmpix_def_dim, self._path_to(dimname), length)
        return self._contents.dimensions[dimid]

    def createVariable(
        self,
        varname: str,
        datatype: DTypeLike,
        dimensions: str | Dimension | Iterable[str | Dimension] = (),
        *,
        fill_value: object = None,
        least_significant_digit: int | None = None,
        **encoding: Any,
    ) -> Variable:
        """Adds a variable.

        Args:
            varname: Its name, or in netCDF-4 its path.
            datatype: A NumPy type of integers, "f4", "f8", "S1" for characters, or in netCDF-4 `str`.
                PyTorch's types serve too; its narrow floats, such as bfloat16, are stored as "f4".
            dimensions: Its dimensions or their names; none for a scalar.
            fill_value: What unwritten values hold: by default NetCDF's. False saves the filling.
            least_significant_digit: Values are rounded to at least this decimal place.
            encoding: How netCDF-4 stores it; a classic file ignores all but `significant_digits`.
                `compression` is "zlib" (or `zlib=True`) or "zstd", with `complevel` (4) and
                `shuffle` (True). `chunksizes` is the shape of a chunk. `significant_digits` and
                `quantize_mode` ("BitGroom", "GranularBitRound" or "BitRound") give up precision.
                `fletcher32`, `contiguous` and `endian` are as in netCDF4-python.
        """
        file = self._file
        with file.definition():
            if unknown := encoding.keys() - Encoding._fields:
                raise TypeError(f"createVariable has no argument {min(unknown)!r}")
            datatype = _tensors.stored_type(datatype)
            is_string = file.has_groups and _is_string(datatype)
            number = lib.NC_STRING if is_string else type_number(datatype)
            listed = [dimensions] if isinstance(dimensions, (str, Dimension)) else dimensions
            path, chosen = self._path_to(varname), Encoding(**encoding)
            dimids = [self._dimension_id(it, normal(path.decode())) for it in listed]
            chosen.check(file, len(dimids))
            fill = None if fill_value is False else fill_value
            if fill is not None and not is_string:
                fill = as_fill_value(fill, DTYPES[number])
            with _refreshing(self._contents.refresh):
                varid: int = file.ask("int", lib.ncmpix_def_var, path, number, len(dimids), dimids)
            variable = self._contents.variables[varid]
            chosen.apply(file, varid, bool(dimids) and not is_string)
            if fill_value is False:
                file.call(lib.ncmpix_def_var_fill, varid, 1, ffi.NULL)
            elif fill is not None:
                variable.setncattr("_FillValue", fill)
            if least_significant_digit is not None:
                variable._settings.quantum = 2.0 ** -math.ceil(
                    least_significant_digit * math.log2(10)
                )
                variable.setncattr("least_significant_digit", least_significant_digit)
        return variable

    def renameDimension(self, oldname: str, newname: str) -> None:
        """Renames a dimension."""
        with self._file.definition():
            dimension = _find(self._dimensions, oldname, KeyError, "dimension")
            functions = lib.ncmpix_rename_dim, lib.NC_LIST_DIMENSIONS
            self._rename(self._dimensions, dimension, dimension._dimid, newname, functions)

    def renameVariable(self, oldname: str, newname: str) -> None:
        """Renames a variable."""
        with self._file.definition():
            variable = _find(self._variables, oldname, KeyError, "variable")
            functions = lib.ncmpix_rename_var, lib.NC_LIST_VARIABLES
            self._rename(self._variables, variable, variable._varid, newname, functions)

    def _rename(
        self, items: Names[_Named], item: _Named, number: int, name: str, functions: tuple[Any, Any]
    ) -> None:
        (rename, kind), old = functions, item.name

        def refresh() -> None:
            item._name = self._file.path_of(kind, number)[len(self._home) :]
            items.note_rename(item, old)

        with _refreshing(refresh):
            self._file.call(rename, number, self._path_to(name))

    def get_variables_by_attributes(self, **attributes: Any) -> list[Variable]:
        """Those whose attributes have these values, or pass these tests (given None if absent)."""

        def passes(value: object, wanted: Any) -> bool:
            return bool(wanted(value)) if callable(wanted) else np.array_equal(value, wanted)  # type: ignore[arg-type]

        return [
            variable
            for variable in self._variables.values()
            if all(passes(variable.__dict__.get(name), it) for name, it in attributes.items())
        ]

    def set_fill_on(self) -> None:
        """New variables and records are filled first. This is the default."""
        with self._file.definition():
            self._file.call(lib.ncmpix_set_fill, lib.NC_FILL, ffi.NULL)

    def set_fill_off(self) -> None:
        """Nothing is filled, which is faster if all will be written."""
        with self._file.definition():
            self._file.call(lib.ncmpix_set_fill, lib.NC_NOFILL, ffi.NULL)

    def set_auto_mask(self, value: bool) -> None:
        """Calls `Variable.set_auto_mask` for the variables that there are."""
        for variable in self._all_variables():
            variable.set_auto_mask(value)

    def set_auto_scale(self, value: bool) -> None:
        """Calls `Variable.set_auto_scale` for the variables that there are."""
        for variable in self._all_variables():
            variable.set_auto_scale(value)

    def set_auto_maskandscale(self, value: bool) -> None:
        """Both `set_auto_mask` and `set_auto_scale`."""
        self.set_auto_mask(value)
        self.set_auto_scale(value)

    def set_always_mask(self, value: bool) -> None:
        """Calls `Variable.set_always_mask` for the variables that there are."""
        for variable in self._all_variables():
            variable.set_always_mask(value)

    def set_auto_chartostring(self, value: bool) -> None:
        """Calls `Variable.set_auto_chartostring` for the variables that there are."""
        for variable in self._all_variables():
            variable.set_auto_chartostring(value)

    def set_collective(self, value: bool) -> None:
        """Whether all ranks read and write together, or each when it likes. Collective.

        Records that a rank adds independently reach the others at the next collective call.
        """
        self._file.set_collective(bool(value))

    def batch(self) -> contextlib.AbstractContextManager[None]:
        """A `with` block whose writes are done at its end, in one step. Collective, if access is.

        Ranks may make different writes, or none. The arrays are kept alive but may not be copied, so
        do not change them before the end. If the block raises, this rank writes nothing. Other
        threads wait for the end before they use the Dataset.
        """
        return _transfer.batch(self._file)

    def append(self, dimension: str, columns: Mapping[str, Any]) -> range:
        """Adds records at the end of an unlimited dimension, and gives this rank's. Collective.

        Rank 0's come first, then rank 1's, and so on. Each rank has its own number of them.

        Args:
            dimension: Its name.
            columns: By the names of variables that have it first: their records, such as the fields of
                a structured array. A rank with none may give `{}`.
        """
        return _records.append(
            self._file, lambda: self._dimension(dimension), columns, self.__getitem__
        )

    def truncate_records(self, n: int, dimension: str | None = None) -> None:
        """Keeps the first `n` records and drops the rest, as after a restart. Collective.

        A job that is killed meanwhile leaves all the old records or just these. In netCDF-4,
        `dimension` may name another unlimited dimension than the first.
        """
        find = None if dimension is None else lambda: self._dimension(dimension)
        _records.truncate(self._file, n, find)

    def flush(self) -> None:
        """Waits for output in the background, and raises its failures."""
        self._file.call(lib.ncmpix_flush)

    def sync(self) -> None:
        """Makes all that is written durable. A reader looks for new records instead. Collective."""
        with self._file.lock:
            self._file.check_no_batch("sync")
            self._file.end_definitions()
            with _refreshing(self._contents.refresh):
                # A reader may get other attributes.
                self._file.packings.clear()
                self._file.pinned_lengths.clear()
                self._file.call(lib.ncmpix_sync)

    def close(self) -> None:
        """Closes the file, unless that has been done. Collective."""
        with self._file.lock:
            self._file.check_no_batch("close")
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        """After an exception, this waits for no other rank, and discards an atomic file.

        A `sys.exit()` with status 0 closes any other file as usual. An atomic one is discarded then
        too, as a signal handler may have called that halfway through the block.
        """
        is_exit = isinstance(error, SystemExit) and not error.code
        self._file.close(orderly=error is None or (is_exit and not self._file.is_atomic))

    def __getitem__(self, name: str) -> Any:
        """A variable or a group, by its name or its path."""
        if name in self._variables or not self._file.groups:
            return _find(self._variables, name, KeyError, "variable")
        path = normal(self._path_to(name).decode()).rstrip("/")
        if (home := path and f"{path}/") in self._contents.groups:
            return self._view(home)
        home, own = self._file.split(path)
        return _find(self._contents.groups[home].variables, own, KeyError, "variable or group")

    def __getattr__(self, name: str) -> Any:
        """`name` and `path` are those of the group, unless it has attributes of these names."""
        if name in ("name", "path") and name not in self.ncattrs():
            path = "/" + self._home[:-1]
            return path if name == "path" else path.rpartition("/")[2] or "/"
        return super().__getattr__(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and (self._file, self._home) == (other._file, other._home)

    def __hash__(self) -> int:
        return hash((self._file, self._home))

    # Otherwise Python would iterate by `ds[0]`, `ds[1]`, and so on.
    __iter__ = None

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and any(it in self._variables for it in (name, normal(name)))

    def __reduce__(self) -> tuple[Any, ...]:
        settings = {it._home + it.name: it._settings for it in self._contents.variables}
        return _restore, (self._file, self._home, settings)

    def __repr__(self) -> str:
        if not self.isopen():
            return f"<pinc.Dataset {self.filepath()!r}, closed>"
        sizes = ", ".join(f"{name}({len(it)})" for name, it in self._dimensions.items())
        declarations = ", ".join(it._declaration() for it in self._variables.values())
        lines = [f"<pinc.Dataset {self.filepath()!r}, {self.data_model}>"]
        lines += [f"    dimensions: {printable(sizes)}", f"    variables: {declarations}"]
        lines += [f"    groups: {printable(', '.join(self.groups))}"] if self.groups else []
        return "\n".join(lines + self._describe_attributes())


def _restore(file: File, home: str, settings: dict[str, Settings]) -> Dataset:
    dataset = Dataset.__new__(Dataset)
    dataset._adopt(file, Contents(file), home)
    for variable in dataset._contents.variables:
        variable._settings = settings.get(variable._home + variable.name, variable._settings)
    return dataset

"""Files."""

from __future__ import annotations

import contextlib
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType, TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _transfer
from ._arrays import DTYPES, type_number
from ._attributes import Attributes, name_from, normal, printable
from ._dimension import Dimension
from ._file import File, refuse
from ._group import SELF, WORLD, Group
from ._library import encode, ffi, lib
from ._names import Names
from ._packing import as_fill_value
from ._variable import Settings, Variable

if TYPE_CHECKING:
    from typing_extensions import Self

_Named = TypeVar("_Named", Dimension, Variable)

# The flag that creates each, and its number.
_FORMATS = {
    "NETCDF3_CLASSIC": (lib.NC_CLASSIC_MODEL, lib.NC_FORMAT_CLASSIC),
    "NETCDF3_64BIT_OFFSET": (lib.NC_64BIT_OFFSET, lib.NC_FORMAT_64BIT_OFFSET),
    "NETCDF3_64BIT": (lib.NC_64BIT_OFFSET, lib.NC_FORMAT_64BIT_OFFSET),
    "NETCDF3_64BIT_DATA": (lib.NC_64BIT_DATA, lib.NC_FORMAT_64BIT_DATA),
}
# netCDF4-python's modes without a buffer. pinc never has one.
_UNBUFFERED = {"rs": "r", "r+s": "r+", "ws": "w", "as": "a"}
# Arguments of netCDF4-python's createVariable that mean nothing for classic files.
_OF_NETCDF4 = {
    *("chunk_cache", "chunksizes", "complevel", "compression", "contiguous"),
    *("endian", "fletcher32", "shuffle", "zlib"),
}


def _hint(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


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
def _followed_by(take_in: Callable[[], None]) -> Iterator[None]:
    """Takes in what the block has changed in libpinc, even if Ctrl-C cuts one of the two short."""
    try:
        yield
        take_in()
    except BaseException:
        take_in()
        raise


class Dataset(Attributes):
    """A classic NetCDF file, spelled as in netCDF4-python. Use it in a `with` statement.

    On several ranks, opening, closing and every definition are made by all alike, and access to
    data is collective until `set_collective(False)`.

    If it is only for reading, it can be pickled and used after a fork. It then belongs to that
    process alone.

    Args:
        filename: The path.
        mode: "r" reads, "w" creates or replaces, "x" creates unless the file exists, "r+" changes
            a file, and "a" changes it or else creates it. "rs", "r+s", "ws" and "as" are the same.
        clobber: If false, "w" is "x".
        format: For a new file: "NETCDF3_64BIT_DATA" (CDF-5), "NETCDF3_64BIT_OFFSET" (CDF-2) or
            "NETCDF3_CLASSIC" (CDF-1).
        parallel: All ranks of the job open it together. Otherwise it is this process's alone.
        comm: The ranks that open it instead: a `Group`, a process group of torch.distributed, or a
            communicator of mpi4py.
        atomic: A new file appears under its name only at a good close, whole and durable.
        background: Collective writes copy their values and return, within this many bytes, such
            as "512M". Their failures come from a later batch, `flush`, `sync` or `close`.
        hints: Any others of libpinc's hints.
    """

    __slots__ = ("_dimensions", "_variables")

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
        background: int | str = 0,
        hints: Mapping[str, object] | None = None,
    ) -> None:
        group = None if comm is None else Group(comm)
        handle = group._handle if group else WORLD if parallel else SELF
        access = _UNBUFFERED.get(mode, mode) if isinstance(mode, str) else mode
        try:
            path = os.fsdecode(filename)
            if access not in ("r", "w", "x", "r+", "a"):
                raise ValueError(f"the mode is 'r', 'w', 'x', 'r+' or 'a', not {mode!r}")
            if format not in _FORMATS and access not in ("r", "r+"):
                raise ValueError(f"the format is one of {', '.join(_FORMATS)}, not {format!r}")
            if atomic and access not in ("w", "x"):
                raise ValueError(f"atomic is for the modes 'w' and 'x', not {mode!r}")
            named = {"atomic": bool(atomic), "background": background}
            given = {"infinity": "keep", **(hints or {})}
            given |= {key: value for key, value in named.items() if value}
            texts = {key: _hint(value) for key, value in given.items()}
        except Exception:
            refuse(lib.ncmpix_create if access in ("w", "x") else lib.ncmpix_open, handle)
            raise
        flags, _ = _FORMATS.get(format, (0, 0))
        access = "x" if access == "w" and not clobber else access
        self._adopt(_open(handle, path, access, flags, texts))

    def _adopt(self, file: File) -> None:
        self._file, self._varid = file, lib.NC_GLOBAL
        self._dimensions: Names[Dimension] = Names()
        self._variables: Names[Variable] = Names()
        self._take_in_new()

    def _take_in_new(self) -> None:
        """Adds the dimensions and variables that the file has and this lacks."""
        file, dimensions, variables = self._file, self._dimensions, self._variables
        for dimid in range(len(dimensions.by_id), file.ask("int", lib.ncmpix_inq_ndims)):
            dimensions.add(Dimension(file, dimid))
        for varid in range(len(variables.by_id), file.ask("int", lib.ncmpix_inq_nvars)):
            variables.add(Variable(file, varid, dimensions.by_id))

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
        number = self._file.ask("int", lib.ncmpix_inq_format)
        return next(name for name, (_, its) in _FORMATS.items() if its == number)

    file_format = data_model

    def filepath(self) -> str:
        """The path that it was opened by."""
        return self._file.path

    def isopen(self) -> bool:
        """Whether it has not been closed."""
        return self._file.is_open

    def createDimension(self, dimname: str, size: int | None = None) -> Dimension:
        """Adds a dimension. With a size of None or 0, it is the record dimension."""
        file = self._file
        with file.definition():
            length = 0 if size is None else operator.index(size)
            with _followed_by(self._take_in_new):
                dimid: int = file.ask("int", lib.ncmpix_def_dim, encode(dimname), length)
        return self._dimensions.by_id[dimid]

    def createVariable(
        self,
        varname: str,
        datatype: DTypeLike,
        dimensions: str | Dimension | Iterable[str | Dimension] = (),
        *,
        fill_value: object = None,
        **ignored: object,
    ) -> Variable:
        """Adds a variable.

        Args:
            varname: Its name.
            datatype: A NumPy type of integers, "f4", "f8", or "S1" for characters.
            dimensions: Its dimensions or their names; none for a scalar.
            fill_value: What unwritten values hold: by default NetCDF's. False saves the filling.
            ignored: netCDF-4's settings for compression, chunks and byte order.
        """
        file = self._file
        with file.definition():
            if unknown := ignored.keys() - _OF_NETCDF4:
                raise TypeError(f"createVariable has no argument {min(unknown)!r}")
            number = type_number(datatype)
            listed = [dimensions] if isinstance(dimensions, (str, Dimension)) else dimensions
            names = (it.name if isinstance(it, Dimension) else it for it in listed)
            dimids = [_find(self._dimensions, it, ValueError, "dimension")._dimid for it in names]
            has_fill = fill_value is not None and fill_value is not False
            fill = as_fill_value(fill_value, DTYPES[number]) if has_fill else None
            with _followed_by(self._take_in_new):
                name = encode(varname)
                varid: int = file.ask("int", lib.ncmpix_def_var, name, number, len(dimids), dimids)
            variable = self._variables.by_id[varid]
            if fill_value is False:
                file.call(lib.ncmpix_def_var_fill, varid, 1, ffi.NULL)
            elif fill is not None:
                variable._put_attribute("_FillValue", fill)
        return variable

    def renameDimension(self, oldname: str, newname: str) -> None:
        """Renames a dimension."""
        with self._file.definition():
            dimension = _find(self._dimensions, oldname, KeyError, "dimension")
            functions = lib.ncmpix_rename_dim, lib.ncmpix_inq_dimname
            self._rename(self._dimensions, dimension, dimension._dimid, newname, functions)

    def renameVariable(self, oldname: str, newname: str) -> None:
        """Renames a variable."""
        with self._file.definition():
            variable = self[oldname]
            functions = lib.ncmpix_rename_var, lib.ncmpix_inq_varname
            self._rename(self._variables, variable, variable._varid, newname, functions)

    def _rename(
        self, items: Names[_Named], item: _Named, number: int, name: str, functions: tuple[Any, Any]
    ) -> None:
        (rename, ask_name), old = functions, item.name

        def take_in() -> None:
            item._name = name_from(self._file, ask_name, number)
            items.note_rename(item, old)

        with _followed_by(take_in):
            self._file.call(rename, number, encode(name))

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
        for variable in self._variables.values():
            variable.set_auto_mask(value)

    def set_auto_scale(self, value: bool) -> None:
        """Calls `Variable.set_auto_scale` for the variables that there are."""
        for variable in self._variables.values():
            variable.set_auto_scale(value)

    def set_auto_maskandscale(self, value: bool) -> None:
        """Both `set_auto_mask` and `set_auto_scale`."""
        self.set_auto_mask(value)
        self.set_auto_scale(value)

    def set_always_mask(self, value: bool) -> None:
        """Calls `Variable.set_always_mask` for the variables that there are."""
        for variable in self._variables.values():
            variable.set_always_mask(value)

    def set_auto_chartostring(self, value: bool) -> None:
        """Calls `Variable.set_auto_chartostring` for the variables that there are."""
        for variable in self._variables.values():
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

    def flush(self) -> None:
        """Waits for output in the background, and raises its failures."""
        self._file.call(lib.ncmpix_flush)

    def sync(self) -> None:
        """Makes all that is written durable. A reader looks for new records instead. Collective."""
        with self._file.lock:
            self._file.check_no_batch("sync")
            self._file.end_definitions()
            with _followed_by(self._take_in_new):
                # A reader may get other attributes.
                self._file.packings.clear()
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

    def __getitem__(self, name: str) -> Variable:
        return _find(self._variables, name, KeyError, "variable")

    # Otherwise Python would iterate by `ds[0]`, `ds[1]`, and so on.
    __iter__ = None

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and any(it in self._variables for it in (name, normal(name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._file, {name: it._settings for name, it in self._variables.items()})

    def __repr__(self) -> str:
        if not self.isopen():
            return f"<pinc.Dataset {self.filepath()!r}, closed>"
        sizes = ", ".join(f"{name}({len(it)})" for name, it in self._dimensions.items())
        declarations = ", ".join(it._declaration() for it in self._variables.values())
        lines = [f"<pinc.Dataset {self.filepath()!r}, {self.data_model}>"]
        lines += [f"    dimensions: {printable(sizes)}", f"    variables: {declarations}"]
        return "\n".join(lines + self._describe_attributes())


def _restore(file: File, settings: dict[str, Settings]) -> Dataset:
    dataset = Dataset.__new__(Dataset)
    dataset._adopt(file)
    for name, variable in dataset._variables.items():
        variable._settings = settings.get(name, variable._settings)
    return dataset

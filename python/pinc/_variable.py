"""Variables."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _arrays, _encoding, _foreign, _packing, _strings, _tensors, _text, _transfer
from ._arrays import CHAR, DTYPES, STRING, Array
from ._attributes import Attributes, printable
from ._dimension import Dimension
from ._file import File
from ._library import encode, ffi, lib
from ._packing import Packing
from ._selection import Selection, Shape, Share, fit, select


@dataclass
class Settings:
    """The conversions that reads and writes apply."""

    masks: bool = True
    scales: bool = True
    always_masks: bool = True
    joins_characters: bool = True
    # Values that are written are rounded to whole multiples of this.
    quantum: float | None = None


class Variable(Attributes):
    """A variable of a Dataset. Index it to read, and assign to an index to write.

    Indices are NumPy's, but each list of integers or booleans acts on its own axis alone. A
    `Decomposition` is an index too. A write past the last record adds records.

    In collective access, all ranks read together and write together. Each may name another
    variable, or select nothing. One with a bad index or bad values fails alone.
    """

    __slots__ = ("_dimensions", "_dtype", "_name", "_settings")
    # `np.ma.array` asks for this. Without it, a mask from `__array__` makes NumPy recurse.
    _baseclass = np.ndarray

    def __init__(self, file: File, varid: int, dimensions: Sequence[Dimension]) -> None:
        dimids = ffi.new("int[]", file.ask("int", lib.ncmpix_inq_varndims, varid))
        file.call(lib.ncmpix_inq_vardimid, varid, dimids)
        self._file, self._varid = file, varid
        self._home, self._name = file.split(file.path_of(lib.NC_LIST_VARIABLES, varid))
        number = file.ask("nc_type", lib.ncmpix_inq_vartype, varid)
        self._dtype = STRING if number == lib.NC_STRING else DTYPES.get(number, np.dtype("V1"))
        self._dimensions = tuple(dimensions[dimid] for dimid in dimids)
        self._settings = Settings()

    @property
    def name(self) -> str:
        """Its name."""
        return self._name

    @property
    def dtype(self) -> Any:
        """The NumPy type of the stored values, in native byte order.

        It is `str` for netCDF-4's strings, and void for the types that pinc does not read.
        """
        return str if self._dtype == STRING else self._dtype

    datatype = dtype

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of its dimensions."""
        return tuple(dimension.name for dimension in self._dimensions)

    @property
    def shape(self) -> tuple[int, ...]:
        """The current lengths of its dimensions."""
        return tuple(map(len, self._dimensions))

    @property
    def ndim(self) -> int:
        """The number of its dimensions."""
        return len(self._dimensions)

    @property
    def size(self) -> int:
        """The current number of its values."""
        return math.prod(self.shape)

    def get_dims(self) -> tuple[Dimension, ...]:
        """Its dimensions."""
        return self._dimensions

    def chunking(self) -> str | list[int] | None:
        """The shape of its chunks, or "contiguous"; None in a classic file."""
        file = self._file
        return _encoding.chunking(file, self._varid, self.ndim) if file.is_netcdf4 else None

    def filters(self) -> dict[str, Any] | None:
        """How its chunks are compressed and checked; None in a classic file."""
        return _encoding.filters(self._file, self._varid) if self._file.is_netcdf4 else None

    def quantization(self) -> tuple[int, str] | None:
        """Its `significant_digits` and `quantize_mode`, if it has them."""
        return _encoding.quantization(self._file, self._varid)

    def endian(self) -> str:
        """The byte order in the file: "little" or "big"; "native" in a classic file."""
        return _encoding.endian(self._file, self._varid)

    def get_fill_value(self) -> Any:
        """What its unwritten values hold; None if it is not filled."""
        if self._dtype not in _arrays.DATATYPES:
            return self.__dict__.get("_FillValue")
        value, is_off = np.empty((), self._dtype), ffi.new("int *")
        self._file.call(lib.ncmpix_inq_var_fill, self._varid, is_off, ffi.from_buffer(value))
        return None if is_off[0] else value[()]

    def set_auto_mask(self, mask: bool) -> None:
        """Whether reads mask fill values, `missing_value` and what is outside the valid range."""
        self._settings.masks = bool(mask)

    def set_auto_scale(self, scale: bool) -> None:
        """Whether `scale_factor`, `add_offset` and `_Unsigned` are applied."""
        self._settings.scales = bool(scale)

    def set_auto_maskandscale(self, maskandscale: bool) -> None:
        """Both `set_auto_mask` and `set_auto_scale`."""
        self._settings.masks = self._settings.scales = bool(maskandscale)

    def set_always_mask(self, always_mask: bool) -> None:
        """Whether a read gives a masked array even if nothing in it is masked."""
        self._settings.always_masks = bool(always_mask)

    def set_auto_chartostring(self, chartostring: bool) -> None:
        """Whether characters with an `_Encoding` are read as strings."""
        self._settings.joins_characters = bool(chartostring)

    def set_collective(self, value: bool) -> None:
        """The same as `Dataset.set_collective`: it holds for all variables of the file."""
        self._file.set_collective(bool(value))

    def getValue(self) -> Any:
        """Reads a scalar variable."""
        return self[...]

    def assignValue(self, val: object) -> None:
        """Writes a scalar variable."""
        self[...] = val

    def read_into(self, out: Any, key: Any = ..., missing: float | None = None) -> None:
        """Reads `self[key]` into an array or a tensor of that shape, with any strides.

        Values are converted to its type, and must fit it. Of a DTensor, each rank reads its shard.
        Missing values become `missing`, such as NaN. Without that they stay as they are stored, and a
        masked array gets its mask.
        """
        with _transfer.reading(self._file) as requests:
            shard, packing = self._shard(out, is_written=False), self._packing()
            destination = _foreign.Destination(shard.local if shard else out)
            target, selection = destination.values, self._select(key)
            selection = _narrowed(selection, out, shard) if shard else selection
            if target.shape != selection.shape:
                raise ValueError(f"the selection {selection.shape} does not fit {target.shape}")
            marker = np.empty((), target.dtype)
            if missing is not None:
                _arrays.convert(np.array(missing), marker, None)
            hides = missing is not None or np.ma.isMaskedArray(out)
            dtype = target.dtype.newbyteorder("=")
            scales = self._settings.scales and packing.scales
            masks = missing is not None or (self._settings.masks and (scales or hides))
            if masks or scales or dtype not in _arrays.DATATYPES:
                dtype = self._dtype
            in_place = dtype == target.dtype and _transfer.can_fill(selection, target)
            values = target if in_place else np.empty(selection.shape, dtype)
            requests += self._plan(selection, values)
        values, mask = packing.unpack(values, masks, scales)
        if values is not target:
            _arrays.convert(values, target, mask if hides else None)
        if missing is not None and mask is not None:
            np.copyto(target, marker, where=mask)
        destination.deliver()
        if np.ma.isMaskedArray(out):
            out.mask = False if mask is None else mask

    def _move_strings(self, writes: bool, prepare: Callable[[str], Callable[[File], Any]]) -> Any:
        """`prepare` is given the encoding."""
        none = functools.partial(_strings.take_part, self._file, self._varid, self.ndim, writes)
        encoding = str(self.__dict__.get("_Encoding", "utf-8"))
        return _transfer.strings(self._file, writes, lambda: prepare(encoding), none)

    def _skip_strings(self) -> None:
        """Takes part in a collective write of strings, with none."""
        with self._file.lock:
            self._file.begin_writes()
            _strings.take_part(self._file, self._varid, self.ndim, writes=True)

    def __getitem__(self, key: Any) -> Any:
        if self._dtype == STRING:
            return self._move_strings(
                False, lambda it: _strings.reader(self._varid, self._select(key), it)
            )
        with _transfer.reading(self._file) as requests:
            selection, packing = self._select(key), self._packing()
            stored = np.empty(selection.shape, self._dtype)
            requests += self._plan(selection, stored)
        settings = self._settings
        is_text = packing.encoding is not None and settings.joins_characters
        if is_text and self._spans_last_axis(selection):
            return _text.to_strings(stored, str(packing.encoding))
        values, mask = packing.unpack(stored, settings.masks, settings.scales)
        if mask is not None:
            fill_value = packing.fill_value(stored, mask, settings.scales)
            values = np.ma.MaskedArray(values, mask, fill_value=fill_value)
        elif settings.masks and settings.always_masks and (values.ndim or values is stored):
            return np.ma.MaskedArray(values)
        return values if values.ndim else values[()]

    def _string_writer(self, key: Any, given: object, encoding: str) -> Callable[[File], None]:
        values = np.asanyarray(given, object)
        return _strings.writer(self._varid, self._select(key, values.shape), values, encoding)

    def __setitem__(self, key: Any, given: Any) -> None:
        if self._dtype == STRING:
            self._move_strings(True, functools.partial(self._string_writer, key, given))
            return
        with _transfer.writing(self._file) as requests:
            packing = self._packing()
            shard = self._shard(given, is_written=True)
            values = _foreign.source(shard.local if shard else given)
            if self._dtype == CHAR and _text.are_strings(given, values, packing.encoding):
                values = _text.to_bytes(values, packing.encoding)
                selection = self._select(key, (*values.shape, values.itemsize))
                values = _text.to_characters(values, selection.shape[-1] if selection.shape else 1)
            else:
                selection = self._select(key, tuple(given.shape) if shard else values.shape)
            self._note_in_batch(selection, packing)
            if shard:
                selection = _narrowed(selection, given, shard)
                if not shard.is_first:
                    return
            values = _arrays.usable(values, self._dtype)
            if (quantum := self._settings.quantum) and values.dtype.kind == "f":
                values = np.asanyarray(np.around(values / quantum) * quantum)
            values, misfit = packing.pack(values, self._settings.masks, self._settings.scales)
            requests += self._plan(selection, fit(values, selection.shape))
        if misfit:
            _transfer.report_misfit(self._file, misfit)

    def _shard(self, values: object, is_written: bool) -> _tensors.Shard | None:
        if not _tensors.is_sharded(values):
            return None
        if is_written and not self._file.shared and values.device_mesh.size() > 1:  # type: ignore[attr-defined]
            raise ValueError("a DTensor needs a file that its ranks have opened with parallel=True")
        return _tensors.shard(values, is_written)

    def _note_in_batch(self, selection: Selection | Share, packing: Packing) -> None:
        """Records the lengths that this write gives its dimensions, for the batch's later writes."""
        if (batch := self._file.batch) is None:
            return
        for dimid, length in _transfer.reach(self._dimensions, selection).items():
            batch.lengths[dimid] = max(length, batch.lengths.get(dimid, 0))

        def check() -> None:
            if not packing.is_like(self._packing()):
                raise RuntimeError(
                    f"{self._name!r} was packed by other attributes than rank 0's, which are stored;"
                    " set them before the batch"
                )

        if self._file.may_pack_differently:
            batch.checks.setdefault(self._varid, check)

    def setncattr(self, name: str, value: object) -> None:
        """Sets an attribute to a str (as UTF-8), to bytes, or to numbers of their own type.

        A `_FillValue` takes the type of the variable. Values that are stored already do not change.
        """
        with self._file.definition():
            if name == "_FillValue" and self._dtype == STRING:
                self.setncattr_string(name, value)
                return
            if name == "_FillValue":
                value = _packing.as_fill_value(value, self._dtype)
            self._put_attribute(name, value)

    def _put_attribute(self, name: str, value: object) -> None:
        self._file.may_pack_differently |= self._file.shared and name in _packing.NAMES
        super()._put_attribute(name, value)

    def __setattr__(self, name: str, value: object) -> None:
        if name in _packing.MASKING:
            # These are compared with stored values, so they take that type if it holds them.
            cast = _packing.exactly(value, self._dtype)
            value = value if cast is None else cast
        super().__setattr__(name, value)

    def _select(self, key: Any, written: Shape | None = None) -> Selection | Share:
        return select(key, self._dimensions, written)

    def _spans_last_axis(self, selection: Selection | Share) -> bool:
        if isinstance(selection, Share) or not selection.shape or not selection.axes:
            return False
        return len(selection.axes[-1]) == selection.shape[-1] == len(self._dimensions[-1]) > 0

    def _plan(self, selection: Selection | Share, values: Array) -> list[_transfer.Request]:
        return _transfer.plan(self._varid, self._dimensions, selection, values)

    def _packing(self) -> Packing:
        packing = self._file.packings.get(self._varid)
        if packing is None:
            if self._dtype not in _arrays.DATATYPES:
                kind = "strings" if self._dtype == STRING else "compound, opaque or vlen values"
                raise TypeError(f"{self._name!r} holds {kind}, which pinc cannot move as numbers")
            found = {
                name: self.getncattr(name) for name in self.ncattrs() if name in _packing.NAMES
            }
            packing = Packing((self._file.ncid, self._varid), self._name, self._dtype, found)
            self._file.packings[self._varid] = packing
        return packing

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a variable's values must be read into a new array")
        return np.asanyarray(self[...], dtype)

    def __len__(self) -> int:
        if not self._dimensions:
            raise TypeError(f"{self._name!r} is a scalar, and has no length")
        return len(self._dimensions[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._file, self._home + self._name, self._settings)

    def _declaration(self) -> str:
        dtype = "str" if self._dtype == STRING else self._dtype
        return printable(f"{dtype} {self._name}({', '.join(self.dimensions)})")

    def __repr__(self) -> str:
        if not self._file.is_open:
            return f"<pinc.Variable {self._declaration()}, closed>"
        title = f"<pinc.Variable {self._declaration()}, shape {self.shape}>"
        return "\n".join([title, *self._describe_attributes()])


def _narrowed(selection: Selection | Share, tensor: Any, shard: _tensors.Shard) -> Selection:
    if isinstance(selection, Share) or selection.shape != tuple(tensor.shape):
        raise ValueError(
            f"a DTensor of the shape {tuple(tensor.shape)} does not fit {selection.shape}"
        )
    return selection.narrowed(shard.box)


def _restore(file: File, path: str, settings: Settings) -> Variable:
    file.refresh_groups()
    unlimited, count = file.unlimited_ids(), file.ask("int", lib.ncmpix_inq_ndims)
    dimensions = [Dimension(file, dimid, dimid in unlimited) for dimid in range(count)]
    variable = Variable(file, file.ask("int", lib.ncmpix_inq_varid, encode(path)), dimensions)
    variable._settings = settings
    return variable

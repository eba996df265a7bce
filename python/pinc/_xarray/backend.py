"""`xarray.open_dataset(path, engine="pinc")`. xarray loads this module by its entry point."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import xarray
from xarray.backends import (
    AbstractDataStore,
    BackendArray,
    BackendEntrypoint,
    CachingFileManager,
    StoreBackendEntrypoint,
)
from xarray.core import indexing

from .._arrays import Array
from .._dataset import Dataset
from .._variable import Variable

_MAGIC = b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF"
_Source: TypeAlias = str | bytes


def _source(given: Any) -> _Source:
    """A path, or the contents of a file."""
    if isinstance(given, (str, os.PathLike)):
        return os.path.abspath(os.path.expanduser(os.fsdecode(given)))
    if not hasattr(given, "read"):
        return bytes(memoryview(given))
    # xarray's own engines read a file object from its start too.
    if given.seekable():
        given.seek(0)
    return bytes(memoryview(given.read()))


def _dataset(source: _Source) -> Dataset:
    return Dataset(source) if isinstance(source, str) else Dataset("<memory>", memory=source)


@dataclass(unsafe_hash=True)
class _Opener:
    """Opens the same version of the file each time, in any process. Decoding is left to xarray."""

    source: _Source
    pickled: bytes = field(default=b"", compare=False)

    def __call__(self, mode: str) -> Dataset:
        if self.pickled:
            dataset: Dataset = pickle.loads(self.pickled)
            return dataset
        dataset = _dataset(self.source)
        dataset.set_auto_maskandscale(False)
        dataset.set_auto_chartostring(False)
        self.pickled = pickle.dumps(dataset) if isinstance(self.source, str) else b""
        return dataset


class _LazyArray(BackendArray):
    def __init__(self, manager: CachingFileManager[Any], variable: Variable) -> None:
        self.manager, self.name = manager, variable._home + variable.name
        is_string = variable.dtype is str
        self.shape = variable.shape
        self.dtype = (
            np.dtype(object, metadata={"element_type": str}) if is_string else variable.dtype
        )

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        # The file may have gained records since.
        key = tuple(_within(item, length) for item, length in zip(key, self.shape, strict=True))
        while True:
            with self.manager.acquire_context() as dataset, dataset._file.lock:
                # In older xarray, another thread may close it to make room among the open files.
                if dataset.isopen():
                    return np.asarray(dataset[self.name][key], self.dtype)


def _within(item: Any, length: int) -> Any:
    if not isinstance(item, slice):
        return np.where(item < 0, item + length, item)
    # xarray turns negative steps around itself.
    return slice(*item.indices(length))


def _storage(variable: Variable) -> dict[str, Any]:
    """What xarray's netcdf4 engine tells of a netCDF-4 variable."""
    if (filters := variable.filters()) is None:
        return {}
    chunks = variable.chunking()
    encoding = {"dtype": variable.dtype, **filters, "contiguous": True, "chunksizes": None}
    if isinstance(chunks, list):
        preferred = dict(zip(variable.dimensions, chunks, strict=True))
        encoding |= {
            "contiguous": False,
            "chunksizes": tuple(chunks),
            "preferred_chunks": preferred,
        }
    return encoding


class _Store(AbstractDataStore):
    def __init__(self, source: _Source, group: str | None) -> None:
        self.path = source if isinstance(source, str) else "<memory>"
        self.manager = CachingFileManager(_Opener(source), mode="r")
        self.group = (group or "").strip("/")

    @contextlib.contextmanager
    def acquire(self) -> Iterator[Dataset]:
        with self.manager.acquire_context() as dataset:
            if self.group and f"{self.group}/" not in dataset._file.groups:
                raise OSError(f"{self.path!r} has no group {self.group!r}")
            yield dataset[self.group] if self.group else dataset

    def get_variables(self) -> dict[str, xarray.Variable]:
        def lazy(variable: Variable) -> xarray.Variable:
            values = indexing.LazilyIndexedArray(_LazyArray(self.manager, variable))
            encoding = {"source": self.path, "original_shape": variable.shape}
            encoding |= _storage(variable)
            return xarray.Variable(variable.dimensions, values, variable.__dict__, encoding)

        with self.acquire() as dataset:
            return {name: lazy(variable) for name, variable in dataset.variables.items()}

    def get_attrs(self) -> dict[str, Any]:
        with self.acquire() as dataset:
            return dataset.__dict__

    def get_encoding(self) -> dict[str, Any]:
        with self.acquire() as dataset:
            dimensions = dataset.dimensions.values()
        return {"unlimited_dims": {it.name for it in dimensions if it.isunlimited()}}

    def close(self) -> None:
        self.manager.close()


class Backend(BackendEntrypoint):
    """Reads lazily. The file is opened again where it is needed, as in dask's workers."""

    description = "Open NetCDF files (CDF-1, CDF-2, CDF-5 and netCDF-4) with pinc"

    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        try:
            if isinstance(filename_or_obj, (bytes, bytearray, memoryview)):
                return bytes(filename_or_obj[:4]) in _MAGIC
            if isinstance(filename_or_obj, io.IOBase):
                stream: Any = filename_or_obj
                position = stream.tell()
                stream.seek(0)
                magic = stream.read(4)
                stream.seek(position)
                return magic in _MAGIC
            with open(os.path.expanduser(filename_or_obj), "rb") as file:
                return file.read(4) in _MAGIC
        except (OSError, TypeError, ValueError):
            return False

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        concat_characters: Any = True,
        decode_coords: Any = True,
        use_cftime: Any = None,
        decode_timedelta: Any = None,
        group: str | None = None,
        lock: Any = None,
        mode: str = "r",
    ) -> xarray.Dataset:
        """pinc needs no `lock`, and takes none."""
        if mode != "r":
            raise ValueError(f"the engine only reads, so its mode is 'r', not {mode!r}")
        store = _Store(_source(filename_or_obj), group)
        try:
            return StoreBackendEntrypoint().open_dataset(
                store,
                drop_variables=drop_variables,
                mask_and_scale=mask_and_scale,
                decode_times=decode_times,
                concat_characters=concat_characters,
                decode_coords=decode_coords,
                use_cftime=use_cftime,
                decode_timedelta=decode_timedelta,
            )
        except BaseException:
            store.close()
            raise

    def open_groups_as_dict(
        self, filename_or_obj: Any, **options: Any
    ) -> dict[str, xarray.Dataset]:
        top = (options.pop("group", None) or "").strip("/")
        top += "/" if top else ""
        source = _source(filename_or_obj)
        with _dataset(source) as dataset:
            inner = [path for path in dataset._file.groups if path.startswith(top) and path != top]
        return {
            "/" + path[len(top) : -1]: self.open_dataset(source, group=path, **options)
            for path in [top, *inner]
        }

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xarray.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        tree = xarray.DataTree.from_dict(groups)
        for path, dataset in groups.items():
            tree[path].set_close(dataset.close)
        return tree

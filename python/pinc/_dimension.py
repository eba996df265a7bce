"""Dimensions."""

from ._file import File
from ._library import ffi, lib


class Dimension:
    """A dimension of a Dataset. Its `len` is its current length."""

    def __init__(self, file: File, dimid: int) -> None:
        name, length = ffi.new("char[]", lib.NC_MAX_NAME + 1), ffi.new("PINC_Offset *")
        file.call(lib.ncmpix_inq_dim, dimid, name, length)
        self._file, self._dimid = file, dimid
        self._name: str = ffi.string(name).decode()
        is_unlimited = file.ask("int", lib.ncmpix_inq_unlimdim) == dimid
        self._fixed_length: int | None = None if is_unlimited else length[0]

    @property
    def name(self) -> str:
        """Its name."""
        return self._name

    @property
    def size(self) -> int:
        """Its current length."""
        return len(self)

    def isunlimited(self) -> bool:
        """Whether it is the record dimension, which grows as it is written."""
        return self._fixed_length is None

    def __len__(self) -> int:
        if self._fixed_length is not None:
            return self._fixed_length
        return int(self._file.ask("PINC_Offset", lib.ncmpix_inq_dimlen, self._dimid))

    def __repr__(self) -> str:
        if not self.isunlimited():
            return f"<pinc.Dimension {self._name!r}: {len(self)}>"
        records = f", now {len(self)}" if self._file.is_open else ""
        return f"<pinc.Dimension {self._name!r}: unlimited{records}>"


def dimensions_of(file: File) -> list[Dimension]:
    """All that the file has, by their ids."""
    return [Dimension(file, dimid) for dimid in range(file.ask("int", lib.ncmpix_inq_ndims))]

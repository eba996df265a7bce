"""Dimensions."""

from ._file import File
from ._library import lib


class Dimension:
    """A dimension of a Dataset. Its `len` is its current length."""

    def __init__(self, file: File, dimid: int, is_unlimited: bool) -> None:
        self._file, self._dimid = file, dimid
        self._home, self._name = file.split(file.path_of(lib.NC_LIST_DIMENSIONS, dimid))
        self._fixed_length: int | None = (
            None if is_unlimited else file.ask("PINC_Offset", lib.ncmpix_inq_dimlen, dimid)
        )

    @property
    def name(self) -> str:
        """Its name."""
        return self._name

    @property
    def size(self) -> int:
        """Its current length."""
        return len(self)

    def isunlimited(self) -> bool:
        """Whether it grows as it is written."""
        return self._fixed_length is None

    def __len__(self) -> int:
        if self._fixed_length is not None:
            return self._fixed_length
        return self._file.length_of(self._dimid)

    def __repr__(self) -> str:
        if not self.isunlimited():
            return f"<pinc.Dimension {self._name!r}: {len(self)}>"
        records = f", now {len(self)}" if self._file.is_open else ""
        return f"<pinc.Dimension {self._name!r}: unlimited{records}>"

"""libpinc's handles of groups."""

import os
import weakref
from typing import Any

from ._library import call, ffi, lib

WORLD, SELF, NONE = (ffi.cast("PINC_Comm", number) for number in range(3))


def _free(handle: Any, process: int) -> None:
    if process == os.getpid():
        call(lib.pinc_comm_free, ffi.new("PINC_Comm *", handle))


class Comm:
    """Frees its handle when nothing refers to it."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        if handle != WORLD:
            weakref.finalize(self, _free, handle, os.getpid()).atexit = False

"""Passes libpinc's log to the `logging` module."""

import atexit
import functools
import logging
from typing import Any

from ._library import call, callback, ffi, lib

_LEVELS = {1: logging.WARNING, 2: logging.INFO}


def _emit(level: int, line: Any) -> None:
    text = ffi.string(line).decode(errors="replace")
    logging.getLogger("pinc").log(_LEVELS.get(level, logging.DEBUG), "%s", text)


@functools.cache
def _handler() -> Any:
    atexit.register(lib.pinc_set_log_handler, ffi.NULL)
    return callback("PINC_LogHandler", _emit)


def capture_log(capture: bool = True) -> None:
    """Sends pinc's log to the logger `pinc`, or with False to standard error again.

    PINC_LOG still sets the level. The logger's handlers may run on any thread, and must not call
    pinc.
    """
    call(lib.pinc_set_log_handler, _handler() if capture else ffi.NULL)

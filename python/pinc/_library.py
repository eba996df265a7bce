"""Loads libpinc, and turns its codes into exceptions. cffi releases the GIL in every call."""

import atexit
import contextlib
import ctypes
import errno
import importlib
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType, TracebackType
from typing import Any

# The build makes this module from the headers.
ffi: Any = importlib.import_module("pinc._ffi").ffi

include_dir = Path(__file__).resolve().parent / "include"
library_dir = include_dir.with_name("lib")

Function = Callable[..., int]


def _load() -> Any:
    """A libpinc that C code has loaded before is the one to use: it may hold the job."""
    try:
        # cffi would crash at this question, if the search path has a libpinc that is not loaded.
        ctypes.CDLL("libpinc.so.0", os.RTLD_NOLOAD)
    except OSError:
        return ffi.dlopen(str(library_dir / "libpinc.so.0"))
    loaded = ffi.dlopen("libpinc.so.0")
    if not hasattr(loaded, "pinc_packing_create"):
        raise ImportError(f"this process has loaded an older libpinc than the one in {library_dir}")
    return loaded


lib = _load()
version: str = ffi.string(lib.ncmpix_inq_libvers()).decode().split()[1].rstrip(",")


def _codes(names: str) -> list[int]:
    return [getattr(lib, f"NC_{name}") for name in names.split()]


_ERRNOS = {
    lib.NC_ENOENT: errno.ENOENT,
    lib.NC_EEXIST: errno.EEXIST,
    lib.NC_EACCESS: errno.EACCES,
    lib.NC_EPERM: errno.EPERM,
    lib.NC_ENFILE: errno.EMFILE,
    lib.NC_ENO_SPACE: errno.ENOSPC,
    lib.NC_EQUOTA: errno.EDQUOT,
}
_KINDS: dict[type[Exception], list[int]] = {
    OSError: _codes("ENOTNC ETRUNC EFILE EBAD_FILE ENOFILTER ENOTBUILT"),
    IndexError: _codes("EINVALCOORDS EEDGE"),
    AttributeError: _codes("ENOTATT ELATEFILL"),
    TypeError: _codes("ECHAR EBADTYPE ESTRICTCDF2"),
    OverflowError: _codes("ERANGE"),
    MemoryError: _codes("ENOMEM"),
    ValueError: _codes(
        "EINVAL EBADNAME EMAXNAME ENAMEINUSE EBADDIM EDIMSIZE EMAXDIMS EUNLIMIT EUNLIMPOS"
        " EVARSIZE EIOMISMATCH EBADCHUNK ENOTNC4 ESTRICTNC3"
    ),
}


class _Pending(threading.local):
    """What a callback has raised. It cannot pass through C, so it waits for the call's end."""

    exception: BaseException | None = None


_pending = _Pending()
_CALLBACKS: set[CodeType] = set()


def _exception(code: int) -> BaseException:
    raised, _pending.exception = _pending.exception, None
    if raised is not None:
        return raised
    text, os_error = ffi.new("const char **"), ffi.new("int *")
    lib.pinc_inq_last_error(text, os_error)
    message = ffi.string(text[0]).decode(errors="replace")
    kind = next((kind for kind, codes in _KINDS.items() if code in codes), RuntimeError)
    if kind is not OSError and code not in _ERRNOS:
        return kind(message)
    # NetCDF has few codes for the system's errors, so the system's own number is better.
    if number := os_error[0] or _ERRNOS.get(code):
        return OSError(number, message.removesuffix(f" (os error {number})"))
    return OSError(message)


def call(function: Function, *arguments: object, accept: int = 0) -> None:
    """Calls libpinc, and raises its failure, unless that has the code to `accept`."""
    code = function(*arguments)
    if (code and code != accept) or _pending.exception is not None:
        raise _exception(code)


def ask(c_type: str, function: Function, *arguments: object) -> Any:
    """The same for a function whose last argument is its result."""
    result = ffi.new(f"{c_type} *")
    call(function, *arguments, result)
    return result[0]


def _keep(_: type[BaseException], exception: BaseException, __: TracebackType | None) -> None:
    # If other C code has made the call, the failure of that call is all that it gets.
    caller = sys._getframe().f_back
    if caller is not None and caller.f_code is call.__code__:
        _pending.exception = exception


def callback(c_type: str, function: Callable[..., object], error: int | None = None) -> Any:
    """A C function. If it raises, it returns `error`, and `call` raises that exception."""
    _CALLBACKS.add(function.__code__)
    return ffi.callback(c_type, function, error, _keep)


def is_called_back() -> bool:
    """Whether this thread is inside libpinc, as a signal handler is that runs during a wait."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code not in _CALLBACKS:
        frame = frame.f_back
    return frame is not None


def encode(text: str) -> bytes:
    """A name or another text, for C."""
    if not isinstance(text, str):
        raise TypeError(f"a str is needed, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL")
    return text.encode()


# Python runs its signal handlers on entering any function, so this one raises KeyboardInterrupt.
# A callback needs executable memory. Where that is forbidden, handlers run after a wait instead.
with contextlib.suppress(MemoryError):
    _wait_hook = callback("PINC_WaitHook", lambda: _pending.exception is not None, error=1)
    lib.pinc_set_wait_hook(_wait_hook)
    atexit.register(lib.pinc_set_wait_hook, ffi.NULL)

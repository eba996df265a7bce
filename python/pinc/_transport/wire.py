"""Gives libpinc another library's messages. Channels, deadlines and failures are libpinc's."""

import atexit
import contextlib
import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _file
from .._arrays import Array
from .._comm import Comm
from .._library import ask, callback, ffi, lib

#: Tells whether a send or a receive is done.
Request = Callable[[], bool]


class LostError(Exception):
    """Nothing more can come from a peer, or go to it."""


class Wire(ABC):
    """A private copy of another library's group. `pinc/wire.h` has the contract."""

    name: str
    rank: int
    size: int
    is_concurrent = True
    event = -1

    @abstractmethod
    def is_connected(self) -> bool: ...

    def is_alive(self) -> bool:
        """Whether the library can still be called."""
        return True

    @abstractmethod
    def send(self, peer: int, tag: int, data: Array) -> Request: ...

    @abstractmethod
    def probe(self) -> tuple[int, int | None] | None:
        """The sender of a head that has come and its length, or a lost peer and None."""

    @abstractmethod
    def receive(self, peer: int, tag: int, data: Array) -> Request: ...

    @abstractmethod
    def close(self) -> None: ...


# By the numbers that libpinc knows them by.
_WIRES: dict[int, Wire] = {}
_REQUESTS: dict[int, Request] = {}
_NUMBERS = itertools.count(1)


def _number(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _function(c_type: str, body: Callable[..., int]) -> Any:
    def call(context: Any, *arguments: Any) -> int:
        wire = _WIRES.get(_number(context))
        try:
            return body(wire, *arguments) if wire and wire.is_alive() else _FAILED
        except LostError:
            return int(lib.PINC_RANK_LOST)

    return callback(c_type, call, _FAILED)


def _starter(method: str) -> Any:
    def start(wire: Wire, peer: int, tag: int, data: Any, length: int, pending: Any) -> int:
        request = getattr(wire, method)(peer, tag, np.frombuffer(ffi.buffer(data, length), "u1"))
        if request():
            return 0
        _REQUESTS[number := next(_NUMBERS)] = request
        pending[0] = ffi.cast("void *", number)
        return _PENDING

    return _function("PINC_WireStart", start)


def _probe(wire: Wire, peer: Any, length: Any) -> int:
    found = wire.probe()
    if found is None:
        return _PENDING
    peer[0], length[0] = found[0], found[1] or 0
    return int(lib.PINC_RANK_LOST) if found[1] is None else 0


def _test(_: Wire, pending: Any) -> int:
    if not _REQUESTS[_number(pending)]():
        return _PENDING
    del _REQUESTS[_number(pending)]
    return 0


def _release(context: Any) -> None:
    if (wire := _WIRES.pop(_number(context), None)) and wire.is_alive():
        wire.close()


_PENDING, _FAILED = int(lib.PINC_WIRE_PENDING), int(lib.PINC_TRANSPORT_FAILED)
_FUNCTIONS = {
    "connect": _function("int(void *)", lambda wire: 0 if wire.is_connected() else _PENDING),
    "send": _starter("send"),
    "probe": _function("int(void *, int *, size_t *)", _probe),
    "receive": _starter("receive"),
    "test": _function("int(void *, void *)", _test),
    "release": callback("void(void *)", _release),
}


def connect(wire: Wire) -> Comm:
    """Collective. The wire is closed once all ranks have freed the result."""
    _WIRES[number := next(_NUMBERS)] = wire
    name = ffi.new("char[]", wire.name.encode())
    flags = lib.PINC_TRANSPORT_CONCURRENT if wire.is_concurrent else 0
    functions = {"event": wire.event, "context": ffi.cast("void *", number), **_FUNCTIONS}
    whole = ffi.new("PINC_Wire *", [name, wire.rank, wire.size, flags, functions])
    return Comm(ask("PINC_Comm", lib.pinc_wire_connect, whole))


def end(name: str, how: str) -> None:
    """Ranks that wait for this one over that library fail, and pass that on."""
    lib.pinc_await_background()
    lib.pinc_wire_end(name.encode(), how.encode())


def _close_if_open(wire: Wire) -> None:
    if wire in _WIRES.values():
        wire.close()


@atexit.register
def _leave() -> None:
    """No callback can run once Python has ended."""
    with contextlib.ExitStack() as last:
        last.callback(_WIRES.clear)
        for wire in (wires := [it for it in _WIRES.values() if it.is_alive()]):
            last.callback(_close_if_open, wire)
        if wires:
            _file.abandon_all()
        for name in {wire.name for wire in wires}:
            end(name, "has left")


os.register_at_fork(after_in_child=_WIRES.clear)

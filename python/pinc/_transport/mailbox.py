"""libpinc's exchanges, over any library that can send bytes to a peer in order.

Every message is a frame that names its channel and its tag. So the library's own tags cannot
collide, and word of an abort arrives after all that was sent before it.
"""

import atexit
import contextlib
import os
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _file
from .._arrays import Array
from .._comm import Comm
from .._library import ask, callback, ffi, lib

# The channel, the tag, the code of a notice or else 0, and the length.
_HEADER = struct.Struct("<QqqQ")
# A frame's first part has at most this size. A message that does not fit in it follows it.
HEAD_SIZE = 2048
HEAD, BODY = 0, 1
_EAGER = 64 << 10
_GOODBYE = -1
# The seconds for which a rank that exits sees to its last messages.
_LINGER = 1.0

Done = Callable[[], bool]


class Frame(NamedTuple):
    peer: int
    head: Array
    body: Array | None


class Wire(Protocol):
    """A private copy of another library's group."""

    name: str
    # Whether one thread may receive while another uses the rest.
    is_concurrent: bool
    rank: int
    size: int

    def send(self, peer: int, parts: list[Array]) -> Done:
        """Starts to send a head and any body, and keeps them alive.

        The body goes first, under a tag of its own: a head then never lacks it, even after Ctrl-C.
        """

    def listen(self, peer: int) -> None:
        """From now on, frames of this peer are received."""

    def receive(self, seconds: float) -> Frame | None:
        """The next frame. It may give up sooner, and does if a send is done."""

    def is_alive(self) -> bool:
        """Whether the library can still be called."""

    def close(self) -> None:
        """Ends any threads."""


def body_length(head: Array) -> int:
    """That of the part that follows, if one does."""
    length: int = _HEADER.unpack_from(head.data)[-1]
    return length if _HEADER.size + length > HEAD_SIZE else 0


def _parts(channel: int, tag: int, code: int, data: Array) -> list[Array]:
    header = np.frombuffer(_HEADER.pack(channel, tag, code, len(data)), np.uint8)
    return [header.copy(), data] if body_length(header) else [np.concatenate([header, data])]


def _notice(channel: int, code: int, message: bytes) -> list[Array]:
    return _parts(channel, 0, code, np.frombuffer(message[:1000], np.uint8))


def loss(peer: int) -> Frame:
    """What a wire receives when nothing more can come from a peer."""
    message = f"rank {peer} has died, or its connection is lost"
    return Frame(peer, _notice(0, _GOODBYE, message.encode())[0], None)


def _view(message: Any) -> Array:
    return np.frombuffer(ffi.buffer(message.data, message.len), np.uint8)


def _report(exchange: Any, message: bytes) -> None:
    message = message[: exchange.error_size - 1] + b"\0"
    ffi.memmove(exchange.error, message, len(message))


class _Failure(Exception):
    """A code of `pinc/transport.h`, and a message."""


class _Mailbox:
    def __init__(self, wire: Wire) -> None:
        self.wire, self.process = wire, os.getpid()
        self.arrived: dict[tuple[int, int, int], deque[Array]] = {}
        # By peer and channel, or by peer and None for all channels.
        self.notices: dict[tuple[int, int | None], _Failure] = {}
        self.linked: set[int] = set()
        # It guards all of this. One thread receives for all that wait.
        self.changed, self.is_receiving = threading.Condition(), False
        # Why this rank can do no more, if so.
        self.end = b""
        self.callbacks = (
            callback("int(void *, PINC_Exchange *)", self.exchange, lib.PINC_TRANSPORT_FAILED),
            callback("void(void *, uint64_t, int, char *)", self.abort),
        )

    def sort(self, frame: Frame | None) -> None:
        if frame is None:
            return
        channel, tag, code, length = _HEADER.unpack_from(frame.head.data)
        data = frame.head[_HEADER.size :][:length] if frame.body is None else frame.body
        if code == 0:
            self.arrived.setdefault((frame.peer, channel, tag), deque()).append(data)
        elif code == _GOODBYE:
            self.notices.setdefault((frame.peer, None), _Failure(lib.PINC_RANK_LOST, bytes(data)))
        else:
            self.notices.setdefault((frame.peer, channel), _Failure(code, bytes(data)))

    def send(self, peer: int, parts: list[Array]) -> Done:
        if peer != self.wire.rank:
            return self.wire.send(peer, parts)
        self.sort(Frame(peer, parts[0], parts[1].copy() if len(parts) > 1 else None))
        return lambda: True

    def await_change(self) -> None:
        if self.is_receiving:
            self.changed.wait(0.1)
            return
        try:
            self.is_receiving = True
            self.changed.release()
            frame = self.wire.receive(0.1)
        finally:
            self.changed.acquire()
            self.is_receiving = False
            self.changed.notify_all()
        self.sort(frame)

    def notice(self, peer: int, channel: int) -> _Failure | None:
        return self.notices.get((peer, channel)) or self.notices.get((peer, None))

    def take(self, message: Any, channel: int, tag: int) -> bool:
        key = message.peer, channel, tag
        if key not in self.arrived:
            if failure := self.notice(message.peer, channel):
                raise _Failure(*failure.args)
            return False
        data = self.arrived[key].popleft()
        if not self.arrived[key]:
            del self.arrived[key]
        if len(data) == message.len:
            ffi.memmove(message.data, data, len(data))
        message.len = len(data)
        return True

    def run(self, exchange: Any) -> None:
        channel, tag = exchange.channel, exchange.tag
        deadline = time.monotonic() + exchange.timeout
        sends = [exchange.sends[index] for index in range(exchange.nsends)]
        receives = [exchange.receives[index] for index in range(exchange.nreceives)]
        for peer in {it.peer for it in sends + receives} - self.linked - {self.wire.rank}:
            self.linked.add(peer)
            self.wire.listen(peer)
        # A library may move data only while it is called, so a collective sees its sends off.
        unsent: dict[int, Done] = {}
        for message in sends:
            if tag != lib.PINC_NO_TAG and message.len <= _EAGER:
                self.send(message.peer, _parts(channel, tag, 0, _view(message).copy()))
            else:
                unsent[message.peer] = self.send(
                    message.peer, _parts(channel, tag, 0, _view(message))
                )
        while True:
            receives = [it for it in receives if not self.take(it, channel, tag)]
            unsent = {peer: done for peer, done in unsent.items() if not done()}
            if not receives and not unsent:
                return
            if not receives and all(failures := [self.notice(it, channel) for it in unsent]):
                # The peer may just have been quicker to finish than this rank is to learn of it.
                deadline = min(deadline, time.monotonic() + _LINGER)
                if failures[0] and time.monotonic() > deadline:
                    raise _Failure(*failures[0].args)
            elif time.monotonic() > deadline:
                late = receives[0].peer if receives else next(iter(unsent))
                text = f"rank {self.wire.rank} waited {exchange.timeout:g} s for rank {late}"
                raise _Failure(lib.PINC_TIMED_OUT, text.encode())
            self.await_change()

    def exchange(self, _: object, exchange: Any) -> int:
        try:
            if self.process != os.getpid() or not self.wire.is_alive():
                text = f"{self.wire.name} has ended, or belongs to the parent of this process"
                raise _Failure(lib.PINC_TRANSPORT_FAILED, text.encode())
            if self.end:
                raise _Failure(lib.PINC_RANK_LOST, self.end)
            with self.changed:
                self.run(exchange)
        except _Failure as failure:
            code, message = failure.args
            _report(exchange, message)
            return int(code)
        except BaseException as error:
            # A frame may be lost or half sent, so no channel can go on.
            self.end = f"rank {self.wire.rank} left the group with {error!r}".encode()
            _report(exchange, self.end)
            self.tell(range(self.wire.size), 0, _GOODBYE, self.end)
            raise
        return 0

    def tell(self, peers: Iterable[int], channel: int, code: int, message: bytes) -> None:
        if self.process == os.getpid() and self.wire.is_alive():
            with self.changed:
                for peer in list(peers):
                    self.send(peer, _notice(channel, code, message))

    def abort(self, _: object, channel: int, code: int, message: Any) -> None:
        self.tell(range(self.wire.size), channel, code, ffi.string(message))

    def leave(self) -> None:
        """Ranks that wait for this one fail, and pass that on."""
        if self.process != os.getpid():
            return
        with contextlib.closing(self.wire):
            _file.abandon_all()
            lib.pinc_await_background()
            self.tell(self.linked, 0, _GOODBYE, f"rank {self.wire.rank} has left".encode())
            deadline = time.monotonic() + _LINGER
            while self.wire.is_alive() and time.monotonic() < deadline:
                if all((peer, None) in self.notices for peer in self.linked):
                    break
                with self.changed:
                    self.await_change()


def connect(wire: Wire) -> Comm:
    """Collective. The wire stays until the process exits, as ending it would be collective too."""
    mailbox = _Mailbox(wire)
    atexit.register(mailbox.leave)
    name = ffi.new("char[]", wire.name.encode())
    transport = ffi.new("PINC_Transport *")
    transport.struct_size, transport.name = ffi.sizeof(transport[0]), name
    transport.rank, transport.size = wire.rank, wire.size
    transport.flags = lib.PINC_TRANSPORT_CONCURRENT if wire.is_concurrent else 0
    transport.exchange, transport.abort = mailbox.callbacks
    return Comm(ask("PINC_Comm", lib.pinc_comm_create, transport))

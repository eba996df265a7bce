"""A wire for a group of torch.distributed: a Gloo group of the same ranks, whatever its backend.

A wait of Gloo can be neither polled nor interrupted, so threads do the waiting: two for each peer
that this rank has exchanged with.
"""

import contextlib
import queue
import threading
import weakref
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from .._arrays import Array
from .._comm import Comm
from .mailbox import BODY, HEAD, HEAD_SIZE, Done, Frame, body_length, connect, loss

_UNUSED_TAG = 2
# Deadlines are libpinc's. Gloo's would end a link that is only idle.
_FOREVER = timedelta(days=3650)

_GROUPS: weakref.WeakKeyDictionary[Any, Comm] = weakref.WeakKeyDictionary()


class _Wire:
    name = "torch.distributed"
    is_concurrent = True

    def __init__(self, group: Any) -> None:
        self.rank, self.size = group.rank(), group.size()
        store = dist.PrefixStore("pinc", dist.distributed_c10d._get_process_group_store(group))
        self._gloo = dist.ProcessGroupGloo(store, self.rank, self.size, store.timeout)
        # Frames, and a None for each send that is done.
        self._events: queue.SimpleQueue[Frame | None] = queue.SimpleQueue()
        self._sending: dict[int, queue.SimpleQueue[tuple[list[Any], threading.Event] | None]] = {}
        self._threads: list[threading.Thread] = []
        self._is_closed = False

    def _start(self, work: Callable[[int], None], peer: int) -> None:
        self._threads.append(threading.Thread(target=work, args=(peer,), daemon=True))
        self._threads[-1].start()

    def _take(self, peer: int, tag: int, length: int) -> Array:
        part = np.empty(length, np.uint8)
        self._gloo.recv([torch.from_numpy(part)], peer, tag).wait(_FOREVER)
        return part

    def _read(self, peer: int) -> None:
        try:
            while True:
                head = self._take(peer, HEAD, HEAD_SIZE)
                length = body_length(head)
                body = self._take(peer, BODY, length) if length else None
                self._events.put(Frame(peer, head, body))
        except RuntimeError:
            self._events.put(loss(peer))

    def _see_off(self, peer: int) -> None:
        while sending := self._sending[peer].get():
            works, done = sending
            # The reader reports a lost peer.
            with contextlib.suppress(RuntimeError):
                for work in works:
                    work.wait(_FOREVER)
                done.set()
                self._events.put(None)

    def send(self, peer: int, parts: list[Array]) -> Done:
        done, waiting = threading.Event(), self._sending.setdefault(peer, queue.SimpleQueue())
        with contextlib.suppress(RuntimeError):
            tagged = [*enumerate(map(torch.from_numpy, parts))][::-1]
            works = [self._gloo.send([part], peer, tag) for tag, part in tagged]
            waiting.put((works, done))
        return done.is_set

    def listen(self, peer: int) -> None:
        self._sending.setdefault(peer, queue.SimpleQueue())
        self._start(self._read, peer)
        self._start(self._see_off, peer)

    def receive(self, seconds: float) -> Frame | None:
        try:
            return self._events.get(timeout=seconds)
        except queue.Empty:
            return None

    def is_alive(self) -> bool:
        return not self._is_closed

    def close(self) -> None:
        """A thread that is still in Gloo when Python ends would abort the process."""
        self._is_closed = True
        for peer, waiting in self._sending.items():
            waiting.put(None)
            # A wait that times out ends all waits of the group.
            with contextlib.suppress(RuntimeError):
                self._gloo.recv([torch.empty(1)], peer, _UNUSED_TAG).wait(timedelta(milliseconds=1))
        for thread in self._threads:
            thread.join(timeout=1)


def comm_of(group: Any) -> Comm:
    """Collective the first time."""
    if group not in _GROUPS:
        _GROUPS[group] = connect(_Wire(group))
    return _GROUPS[group]

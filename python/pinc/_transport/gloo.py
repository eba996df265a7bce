"""A wire for a group of torch.distributed: a Gloo group of the same ranks, whatever its backend.

A wait of Gloo can be neither polled nor interrupted, so threads do the waiting: three for each
peer that this rank has had to do with, and one for the greetings of new peers. Each peer's heads
are received apart, as a rank that freezes within a send would hold up a receive from any source.
"""

import contextlib
import os
import pathlib
import queue
import threading
import weakref
from collections import deque
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from .._arrays import Array
from .._comm import Comm
from .._library import lib
from .wire import LostError, Request, Wire, connect

# Tags beside those of pinc/wire.h. Nothing is ever sent with the second.
_GREETING, _UNUSED_TAG = 2, 3
# Gloo does not tell how long a message is, so a head follows its length.
_LENGTH, _LONGEST_HEAD = 4, 65576
# Deadlines are libpinc's. Gloo's would end a link that is only idle.
_FOREVER = timedelta(days=3650)

_GROUPS: weakref.WeakKeyDictionary[Any, Comm] = weakref.WeakKeyDictionary()

# Gloo's request, and the list to which its outcome is added. None ends the thread.
_Queue = queue.SimpleQueue[tuple[Any, list[bool]] | None]


class _Wire(Wire):
    name = "torch.distributed"

    def __init__(self, group: Any) -> None:
        self.rank, self.size = group.rank(), group.size()
        self.event = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        weakref.finalize(self, os.close, self.event).atexit = False
        self._gloo: Any = None
        self._failure: Exception | None = None
        # Each with its sender. None stands for the loss of that rank.
        self._heads: deque[tuple[int, Array | None]] = deque()
        # By peer: the sends, and the receives.
        self._queues: dict[int, tuple[_Queue, _Queue]] = {}
        self._threads: list[threading.Thread] = []
        self._is_closed = False
        # Guards those three.
        self._lock = threading.RLock()
        store = dist.PrefixStore("pinc", dist.distributed_c10d._get_process_group_store(group))
        self._start(lambda: self._await_greetings(store))

    def _start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            # By this name libpinc knows that the thread will not end a deadlock.
            with contextlib.suppress(OSError):
                pathlib.Path("/proc/thread-self/comm").write_text("pinc-gloo")
            work()

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def _await_greetings(self, store: Any) -> None:
        try:
            self._gloo = dist.ProcessGroupGloo(store, self.rank, self.size, store.timeout)
            while self.size > 1 and not self._is_closed:
                work = self._gloo.recv_anysource([torch.empty(4, dtype=torch.uint8)], _GREETING)
                work.wait(_FOREVER)
                self._link(work._source_rank())
        except RuntimeError as error:
            self._failure = error

    def _link(self, peer: int) -> bool:
        """Starts the threads of a peer, and tells whether it is new."""
        with self._lock:
            if peer in self._queues or self._is_closed:
                return False
            sends, payloads = self._queues[peer] = _Queue(), _Queue()
            self._start(lambda: self._await_each(sends))
            self._start(lambda: self._await_each(payloads))
            self._start(lambda: self._await_heads(peer))
            return True

    def _await_heads(self, peer: int) -> None:
        room = np.empty(_LENGTH + _LONGEST_HEAD, np.uint8)
        with contextlib.suppress(RuntimeError):
            while not self._is_closed:
                self._gloo.recv([torch.from_numpy(room)], peer, lib.PINC_WIRE_HEAD).wait(_FOREVER)
                length = int.from_bytes(room[:_LENGTH].tobytes(), "little")
                self._arrive(peer, room[_LENGTH:][:length].copy())
        self._arrive(peer, None)

    def _arrive(self, peer: int, head: Array | None) -> None:
        self._heads.append((peer, head))
        os.eventfd_write(self.event, 1)

    def _await_each(self, requests: _Queue) -> None:
        while request := requests.get():
            work, outcome = request
            try:
                work.wait(_FOREVER)
                outcome.append(True)
            except RuntimeError:
                outcome.append(False)
            os.eventfd_write(self.event, 1)

    def _post(self, receives: bool, peer: int, tag: int, data: Array) -> Request:
        if self._link(peer):
            self._post(False, peer, _GREETING, np.zeros(4, np.uint8))
        outcome: list[bool] = []
        try:
            start = self._gloo.recv if receives else self._gloo.send
            self._queues[peer][receives].put((start([torch.from_numpy(data)], peer, tag), outcome))
        except RuntimeError:
            raise LostError from None

        def is_done() -> bool:
            if outcome == [False]:
                raise LostError
            return bool(outcome)

        return is_done

    def is_connected(self) -> bool:
        if self._gloo is None and self._failure:
            raise self._failure
        return self._gloo is not None

    def send(self, peer: int, tag: int, data: Array) -> Request:
        if tag == lib.PINC_WIRE_HEAD:
            length = np.frombuffer(len(data).to_bytes(_LENGTH, "little"), np.uint8)
            data = np.concatenate([length, data])
        return self._post(False, peer, tag, data)

    def probe(self) -> tuple[int, int | None] | None:
        if not self._heads:
            return None
        peer, head = self._heads[0]
        if head is None:
            self._heads.popleft()
        return peer, None if head is None else len(head)

    def receive(self, peer: int, tag: int, data: Array) -> Request:
        if tag == lib.PINC_WIRE_PAYLOAD:
            return self._post(True, peer, tag, data)
        if self.probe() == (peer, len(data)):
            data[:] = self._heads.popleft()[1]
        return lambda: True

    def close(self) -> None:
        """A thread that is still in Gloo when Python ends would abort the process."""
        with self._lock:
            self._is_closed = True
        for requests in self._queues.values():
            for direction in requests:
                direction.put(None)
        self._end_waits()
        # Nothing ends the first thread's wait for any peer, so it never comes back to Python.
        for thread in self._threads[1:]:
            thread.join(timeout=1)

    def _end_waits(self) -> None:
        """A wait that times out ends all waits of the group."""
        for peer in self._queues:
            with contextlib.suppress(RuntimeError):
                self._gloo.recv([torch.empty(1)], peer, _UNUSED_TAG).wait(timedelta(milliseconds=1))


def comm_of(group: Any) -> Comm:
    """Collective the first time."""
    if group not in _GROUPS:
        _GROUPS[group] = connect(_Wire(group))
    return _GROUPS[group]

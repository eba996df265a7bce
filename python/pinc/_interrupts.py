"""`with` blocks that end even if Ctrl-C comes just as they are entered or left."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Generator
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


class _Exit:
    """Python may raise between `__enter__` and the block, or before the first line of `__exit__`.

    A traceback that is kept, as in a notebook, would then keep the block open. But the `with`
    statement alone holds the method that it has looked up, and lets go of it in either case.
    """

    def __get__(self, block: "_Block | None", _: type) -> Callable[..., Any]:
        if block is None:
            return _Block.leave
        method, generator = functools.partial(_Block.leave, block), block.generator
        if not block.is_entered:
            block.watch = weakref.ref(
                method, lambda _: generator.close() if block.is_entered else None
            )
        return method


class _Block:
    is_entered = False
    watch: object = None

    def __init__(self, generator: Generator[Any, None, None]) -> None:
        self.generator = generator
        self._manager = contextlib.contextmanager(lambda: generator)()

    def __enter__(self) -> Any:
        self.is_entered = True
        return self._manager.__enter__()

    __exit__ = _Exit()

    def leave(self, *failure: Any) -> bool | None:
        try:
            return self._manager.__exit__(*failure)
        finally:
            self.watch = None
            self.generator.close()


def block(
    function: Callable[_Arguments, Generator[_Value, None, None]],
) -> Callable[_Arguments, contextlib.AbstractContextManager[_Value]]:
    """As `contextlib.contextmanager`."""

    @functools.wraps(function)
    def make(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Any:
        return _Block(function(*arguments, **options))

    return make

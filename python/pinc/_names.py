"""The dimensions or the variables of a file, by name."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Protocol, TypeVar


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=_HasName)


class Names(Mapping[str, Item]):
    """In the file's order. A dict could keep that over a rename only by being built anew."""

    def __init__(self) -> None:
        self._by_id: list[Item] = []
        self._by_name: dict[str, Item] = {}
        # The same in the file's order. A rename resets it, and the next iteration builds it.
        self._in_order: dict[str, Item] | None = None

    def add(self, item: Item) -> None:
        self._by_name[item.name] = item
        if self._in_order is not None:
            self._in_order[item.name] = item
        self._by_id.append(item)

    def note_rename(self, item: Item, old: str) -> None:
        self._by_name.pop(old, None)
        self._by_name[item.name], self._in_order = item, None

    def _ordered(self) -> dict[str, Item]:
        if self._in_order is None:
            self._in_order = {item.name: item for item in self._by_id}
            # Other writers may have used a name twice.
            self._by_name = self._in_order.copy()
        return self._in_order

    def __getitem__(self, name: str) -> Item:
        return self._by_name[name]

    def __len__(self) -> int:
        return len(self._by_name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ordered())

    def keys(self) -> KeysView[str]:
        return self._ordered().keys()

    def values(self) -> ValuesView[Item]:
        return self._ordered().values()

    def items(self) -> ItemsView[str, Item]:
        return self._ordered().items()

    # A MappingProxyType asks for these, as it would ask a dict.

    def copy(self) -> dict[str, Item]:
        return self._ordered().copy()

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._ordered())

    def __or__(self, other: Mapping[str, Item]) -> dict[str, Item]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Item]) -> dict[str, Item]:
        return {**other, **self}

    def __repr__(self) -> str:
        return repr(self._ordered())

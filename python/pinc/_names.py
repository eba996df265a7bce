"""The dimensions or the variables of a file, by name."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, TypeVar


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=_HasName)


class Names(Mapping[str, Item]):
    """In the file's order. A dict could keep that over a rename only by being built anew."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.by_id = list(items)
        self._by_name = {item.name: item for item in self.by_id}

    def add(self, item: Item) -> None:
        self._by_name[item.name] = item
        self.by_id.append(item)

    def note_rename(self, item: Item, old: str) -> None:
        self._by_name.pop(old, None)
        self._by_name[item.name] = item

    def __getitem__(self, name: str) -> Item:
        return self._by_name[name]

    def __len__(self) -> int:
        return len(self._by_name)

    def __iter__(self) -> Iterator[str]:
        # Other writers may have used a name twice.
        items = itertools.islice(self.by_id, len(self.by_id))
        return (item.name for item in items if self._by_name.get(item.name) is item)

    # A MappingProxyType asks for these, as it would ask a dict.

    def copy(self) -> dict[str, Item]:
        return dict(self)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self.copy())

    def __or__(self, other: Mapping[str, Item]) -> dict[str, Item]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Item]) -> dict[str, Item]:
        return {**other, **self}

    def __repr__(self) -> str:
        return repr(self.copy())

"""The parts of an operation that most of its users never read, such as its examples and error answers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class Deferred(Sequence[T]):
    """A tuple that is built when it is first read."""

    __slots__ = ("_source",)

    def __init__(self, build: Callable[[], tuple[T, ...]]) -> None:
        self._source: Callable[[], tuple[T, ...]] | tuple[T, ...] = build

    def _items(self) -> tuple[T, ...]:
        if not isinstance(source := self._source, tuple):
            self._source = source = source()
        return source

    def __getitem__(self, index: Any) -> Any:
        return self._items()[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())

    def __eq__(self, other: object) -> bool:
        return self._items() == other

    def __repr__(self) -> str:
        return repr(self._items())

"""The named schemas of one description, and what is remembered about them."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from toolcrib.model.types import Schema

Resolve: TypeAlias = Callable[[str], Schema]
P = ParamSpec("P")
T = TypeVar("T")


class Components:
    """A `Resolve` with caches of its own, so that a description that is dropped takes them along."""

    def __init__(self, resolve: Resolve) -> None:
        self._resolve = resolve
        self.caches: dict[Hashable, Any] = {}

    def __call__(self, reference: str) -> Schema:
        return self._resolve(reference)


def cached_per_description(
    size: int,
) -> Callable[[Callable[Concatenate[Resolve, P], T]], Callable[Concatenate[Resolve, P], T]]:
    """As `lru_cache`. Small sources, whose `Resolve` is a plain function, share one cache."""

    def decorate(build: Callable[Concatenate[Resolve, P], T]) -> Callable[Concatenate[Resolve, P], T]:
        common: dict[Hashable, Any] = {}

        def cached(resolve: Resolve, /, *args: P.args, **kwargs: P.kwargs) -> T:
            caches = resolve.caches if isinstance(resolve, Components) else common
            if build not in caches:
                caches[build] = functools.lru_cache(size)(build)
            built: T = caches[build](resolve, *args, **kwargs)
            return built

        return cached

    return decorate

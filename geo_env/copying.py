"""How the parts of an environment that are not plain data go through `deepcopy` and `pickle`."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")

# What `__reduce__` returns: a function, its arguments, and perhaps a state for the result.
Recipe = tuple[Any, ...]


class Shared:
    """The base of what holds a lock, a connection, a key or weights, such as a model or a cache.

    Deep copies of its owner go on using this very one. A pickle holds only its `__reduce__`,
    which opens another.
    """

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Memo(Generic[T]):
    """`lru_cache` for a bound method. A copy starts empty, and calls the copy of its owner."""

    def __init__(self, function: Callable[..., T], size: int) -> None:
        self._made_of, self._cached = (function, size), lru_cache(size)(function)

    def __call__(self, *arguments: Hashable) -> T:
        return self._cached(*arguments)

    def __reduce__(self) -> Recipe:
        return Memo, self._made_of

"""The names of splits, which data sets and recordings share."""

from typing import TypeVar

T = TypeVar("T")

# Each is cut from these stored splits.
SPLITS = {
    "all": ("train", "test"),
    "train": ("train",),
    "fit": ("train",),
    "validation": ("train",),
    "test": ("test",),
}


def last_fifth(items: list[T]) -> tuple[list[T], list[T]]:
    """What comes before it, and the fifth itself."""
    boundary = len(items) * 4 // 5
    return items[:boundary], items[boundary:]


def cut(items: list[T], split: str) -> list[T]:
    """The validation split is the last fifth of train, and the fit split is the rest of it."""
    fit, validation = last_fifth(items)
    return {"fit": fit, "validation": validation}.get(split, items)

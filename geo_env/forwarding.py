"""Names that are imported on first use: those that load torch, and those that have moved."""

import importlib
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

# For each module, its names with spaces between them.
Homes = Mapping[str, str]


def forwarding(module: str, homes: Homes) -> Callable[[str], Any]:
    """The `__getattr__` of `module`."""

    def find(name: str) -> Any:
        for home, names in homes.items():
            if name in names.split():
                return getattr(importlib.import_module(home), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def keep_modules(moved: Mapping[str, Homes]) -> None:
    """Let modules that are gone be imported still. Their package must be under way."""
    for name, homes in moved.items():
        sys.modules[name] = module = ModuleType(name)
        names = " ".join(homes.values()).split()
        vars(module).update(__getattr__=forwarding(name, homes), __all__=names)
        package, _, short = name.rpartition(".")
        setattr(sys.modules[package], short, module)

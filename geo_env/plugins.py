"""Build a user's own engine, rewriter, critic or agent from a "module:factory" name."""

import pkgutil
import re
from typing import Any

from geo_env.errors import ConfigError


def is_factory_name(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", name) is not None


def find_factory(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ConfigError(
            f"Cannot import {name!r}: {error}. Check the spelling, and that the module is "
            "installed or on PYTHONPATH."
        ) from error


def call_factory(name: str, method: str, *arguments: Any, named: bool = True) -> Any:
    """Call the factory, and check that its product has `method`, and a `name` if it needs one."""
    factory = find_factory(name)
    product = factory(*arguments) if callable(factory) else None
    if not hasattr(product, method) or (named and not hasattr(product, "name")):
        raise ConfigError(
            f"{name!r} must be a function or class that returns an object with "
            f"{'a `name` and ' if named else ''}a method `{method}`."
        )
    return product

"""Build a user's own engine or rewriter from a "module:factory" name."""

import pkgutil
import re
from typing import Any

from geo_env.errors import ConfigError


def is_factory_name(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", name) is not None


def call_factory(name: str, method: str) -> Any:
    """Call the factory with no arguments, and check that its product has `name` and `method`."""
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ConfigError(
            f"Cannot import {name!r}: {error}. Check the spelling, and that the module is "
            "installed or on PYTHONPATH."
        ) from error
    product = factory() if callable(factory) else None
    if not (hasattr(product, "name") and hasattr(product, method)):
        raise ConfigError(
            f"{name!r} must be a function or class that returns an object with a `name` and "
            f"a method `{method}(requests)`."
        )
    return product

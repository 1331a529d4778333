"""Build a user's own engine, rewriter, critic or agent from a "module:factory" name."""

import inspect
import logging
import pkgutil
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, JsonValue, model_validator

from geo_env.errors import ConfigError
from geo_env.settings import Settings

log = logging.getLogger(__name__)

_SECRET = re.compile(r"(api_?key|secret|password|(^|access_|auth_|api_|hf_)token)$", re.IGNORECASE)
# What each method of a user's object is called with.
_ARGUMENTS = {
    "act": ("observation", "info"),
    "answer": ("requests",),
    "encode": ("texts",),
    "explore": ("observation", "info"),
    "learn": ("envs", "episodes"),
    "predict": ("states", "strategies"),
    "rewrite": ("requests",),
    "save": ("folder",),
    "update": ("observation", "action", "reward", "next_observation", "ended"),
}


class OpenSettings(Settings):
    """Keyword arguments for code that is not ours."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    @model_validator(mode="before")
    @classmethod
    def _refuse_secrets(cls, values: Any) -> Any:
        for name in filter(_SECRET.search, map(str, values if isinstance(values, Mapping) else ())):
            raise ValueError(f"{name} would be saved with the run; read it from the environment")
        return values


class PluginSettings(OpenSettings):
    """A user's engine or rewriter. `model` is its "module:factory"."""

    model: str
    """The function or class that makes it, as `module:factory`. All other settings are passed to
    that.
    """

    def open(self, method: str, usual: type[Settings], **offers: Any) -> Any:
        """`usual` are a language model's settings, which a preset may have left here."""
        settings, factory = self.model_dump(exclude={"model"}), find_factory(self.model)
        if unread := [k for k in settings if k in usual.model_fields and not takes(factory, k)]:
            log.warning("%s has no argument %s, so that has no effect.", self.model, unread[0])
        given = {name: value for name, value in settings.items() if name not in unread}
        return call_factory(self.model, method, settings=given, offers=offers)


def parse_model(spec: Any, usual: type[Settings], subject: str) -> Any:
    """The `usual` settings of a language model, or those of a "module:factory"."""
    values = spec.model_dump(mode="json") if isinstance(spec, Settings) else spec
    if not (isinstance(values, Mapping) and is_factory_name(str(values.get("model")))):
        return usual.parse(spec, subject)
    if "max_tokens_field" in values:  # the first release stored every default with a factory too
        defaults = usual().model_dump(mode="json")
        values = {k: v for k, v in values.items() if k not in defaults or v != defaults[k]}
    return PluginSettings.parse(values, subject)


def is_factory_name(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", name) is not None


def find_factory(name: str) -> Any:
    top = re.split("[.:]", name)[0]
    if (Path(f"{top}.py").exists() or Path(top).is_dir()) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that it hides no installed module
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ConfigError(
            f"Cannot import {name!r}: {error}. Check the spelling, and that the module is in the "
            "current folder, installed, or on PYTHONPATH."
        ) from error
    if not callable(factory):
        raise ConfigError(f"{name!r} must be a function or class. Name one.")
    return factory


def takes(factory: Any, argument: str) -> bool:
    parameters = inspect.signature(factory).parameters
    return argument in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def check_call(name: str, *arguments: Any, **keywords: Any) -> None:
    signature = inspect.signature(find_factory(name))
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        shape = ", ".join(["envs"] * len(arguments) + [f"{key}=..." for key in keywords])
        raise ConfigError(
            f"{name}{signature} cannot be called with ({shape}): {error}. Change its settings, "
            "or its arguments."
        ) from None


def check_methods(product: Any, *methods: str) -> None:
    """Those of these methods that a user's object has must take what they will be given."""
    for method in (name for name in methods if hasattr(product, name)):
        try:
            inspect.signature(getattr(product, method)).bind(*_ARGUMENTS[method])
        except ValueError:
            continue  # compiled code may not tell its signature
        except TypeError as error:
            is_class = isinstance(product, type)
            name = (product if is_class else type(product)).__name__
            remedy = f"Give {name}(), not the class." if is_class else "Change its arguments."
            raise ConfigError(
                f"{name}.{method} is called as {method}({', '.join(_ARGUMENTS[method])}), which "
                f"fails: {error}. {remedy}"
            ) from None


def call_factory(
    name: str,
    method: str,
    *arguments: Any,
    settings: Mapping[str, Any] | None = None,
    offers: Mapping[str, Any] | None = None,
    named: bool = True,
) -> Any:
    """Call the factory, and check that its product has `method`, and a `name` if it needs one.

    It must take all `settings`. Of the `offers`, it gets those that it has an argument for.
    """
    factory = find_factory(name)
    wanted = inspect.signature(factory).parameters
    keywords = {k: v for k, v in (offers or {}).items() if k in wanted} | dict(settings or {})
    check_call(name, *arguments, **keywords)
    product = factory(*arguments, **keywords)
    if not hasattr(product, method) or (named and not hasattr(product, "name")):
        raise ConfigError(
            f"{name!r} must be a function or class that returns an object with "
            f"{'a `name` and ' if named else ''}a method `{method}`."
        )
    check_methods(product, method)
    return product

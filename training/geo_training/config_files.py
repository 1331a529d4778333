"""Settings as users write them: a preset or a YAML file, with key=value changes on top."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from geo_env import ConfigError
from geo_env.encodings import find_encoding
from geo_env.settings import Settings

# A wheel carries the presets inside the package; a checkout has them at its top.
_PACKAGED = Path(__file__).parent / "presets"
PRESETS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "configs"

_MAX_DEPTH = 50
_MAX_ALIASED_CHARACTERS = 100_000
_MAX_DIGITS = 100


def read_file(source: str, presets_folder: Path = PRESETS) -> dict[str, Any]:
    """A name in `presets_folder` comes before the same in the common presets."""
    files = [*sorted(PRESETS.glob("*.yaml")), *sorted(presets_folder.glob("*.yaml"))]
    presets = {path.stem: path for path in files}
    path = presets.get(source) or Path(source).expanduser()
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {source!r}: {error.strerror}. Give a YAML file or one of "
            f"the presets {', '.join(presets)}."
        ) from error
    values = _parse_yaml(raw.decode(find_encoding(raw, path, ConfigError)), str(path))
    if not isinstance(values, dict | None):
        raise ConfigError(f"{path} must hold lines of `setting: value`.")
    return values or {}


def changed(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for override in overrides:
        _apply_override(values, override)
    return values


def merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(values)
    for key, change in changes.items():
        old = result.get(key)
        old = old.model_dump() if isinstance(old, Settings) else old
        nested = isinstance(change, Mapping) and isinstance(old, Mapping)
        result[key] = merged(old or {}, change) if nested else change
    return result


def among(changes: Mapping[str, Any], names: set[str]) -> Iterator[str]:
    """The dotted keys of `changes` that are in `names`, or whose group is."""
    for group, value in changes.items():
        keys = [f"{group}.{name}" for name in value] if isinstance(value, Mapping) else [group]
        yield from (key for key in keys if {key, group} & names)


def _apply_override(values: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals or not text.strip() or key.count(".") > _MAX_DEPTH:
        raise ConfigError(f"Cannot read {override!r:.200}. Write key=value, as in critic.epochs=3.")
    *groups, name = key.strip().split(".")
    if groups[:1] == ["sweeps"]:  # the name of a sweep is itself a dotted key
        groups, name = ["sweeps"], ".".join([*groups[1:], name])
    for group in groups:
        current = values.get(group)
        # `engine: extractive` is short for `engine: {model: extractive}`.
        if not isinstance(current, dict):
            main = "action" if group == "fidelity" else "model"
            current = {} if current is None else {main: current}
        # It is copied, since a YAML alias may share it with another group.
        values[group] = values = dict(current)
    values[name] = _parse_yaml(text, f"The value of {key}")


class _StrictLoader(yaml.SafeLoader):
    """It checks a document before building it, since aliases can multiply a few lines."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._room = 2 * len(text) + _MAX_ALIASED_CHARACTERS

    def construct_document(self, node: yaml.Node) -> Any:
        self._check(node, depth=0)
        return super().construct_document(node)

    def _check(self, node: yaml.Node, depth: int) -> None:
        self._room -= 1 + len(node.value)
        if self._room < 0 or depth > _MAX_DEPTH:
            raise yaml.YAMLError("it nests too deep or repeats too much; write its values out")
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            names = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            if twice := [name for name, count in names.items() if count > 1]:
                raise yaml.YAMLError(f"{twice[0]!r} is set twice; keep one")
            children = [child for pair in node.value for child in pair]
        elif node.tag.endswith((":int", ":float")) and len(node.value) > _MAX_DIGITS:
            raise yaml.YAMLError(f"a number has over {_MAX_DIGITS} digits; quote it if it is text")
        for child in children:
            self._check(child, depth + 1)


# YAML 1.1 takes 1e-3 for text.
_StrictLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)[eE][-+]?\d++$"),
    list("-+.0123456789"),
)


def _parse_yaml(text: str, subject: str) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise ConfigError(f"{subject} is not valid YAML: {error}") from error
    except (LookupError, AttributeError, TypeError) as error:  # PyYAML trusts tags such as !!bool.
        raise ConfigError(f"{subject} has a !! tag that does not fit. Remove the tag.") from error

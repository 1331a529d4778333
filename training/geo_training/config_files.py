"""Settings as users write them: a preset or a YAML file, with key=value changes on top."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from geo_env import ConfigError
from geo_env.settings import Settings

# A wheel carries the presets inside the package; a checkout has them at its top.
_PACKAGED = Path(__file__).parent / "presets"
PRESETS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "configs"


def read_file(source: str, presets_folder: Path = PRESETS) -> dict[str, Any]:
    """A name in `presets_folder` comes before the same in the common presets."""
    files = [*sorted(PRESETS.glob("*.yaml")), *sorted(presets_folder.glob("*.yaml"))]
    presets = {path.stem: path for path in files}
    path = presets.get(source) or Path(source).expanduser()
    try:
        values = _parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {source!r}: {error.strerror}. Give a YAML file or one of "
            f"the presets {', '.join(presets)}."
        ) from error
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
    if not equals or not text.strip():
        raise ConfigError(f"Cannot read {override!r}. Write key=value, as in critic.epochs=3.")
    *groups, name = key.strip().split(".")
    if groups[:1] == ["sweeps"]:  # the name of a sweep is itself a dotted key
        groups, name = ["sweeps"], ".".join([*groups[1:], name])
    for group in groups:
        current = values.get(group)
        # `engine: extractive` is short for `engine: {model: extractive}`.
        if not isinstance(current, dict):
            main = "action" if group == "fidelity" else "model"
            current = {} if current is None else {main: current}
        values[group] = values = current
    values[name] = _parse_yaml(text, f"The value of {key}")


class _StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [str(key.value) for key, _ in node.value]
        for name in names:
            if names.count(name) > 1:
                raise yaml.YAMLError(f"{name!r} is set twice; keep one")
        return super().construct_mapping(node, deep)


# YAML 1.1 takes 1e-3 for text.
_StrictLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]*\d[eE][-+]?\d+$"), list("-+.0123456789")
)


def _parse_yaml(text: str | bytes, subject: str) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{subject} is not valid UTF-8 YAML: {error}") from error

"""The reference is built from docstrings, so whatever is public needs one and a place there."""

import re
from collections import Counter
from pathlib import Path

import griffe
import pytest

from geo_env.released import NAMES
from geo_training.released import RESUMING

ROOT = Path(__file__).parents[1]
PACKAGES = ("geo_env", "geo_agents", "geo_training")
# Each environment's docstring is the one list of its arguments.
ARGUMENTS = {
    "geo_env.GEOEnv": "geo_env.envs.live.LiveSettings",
    "geo_env.EditEnv": "geo_env.envs.edit.EditSettings",
    "geo_env.SimEnv": "geo_env.envs.simulated.SimSettings",
    "geo_env.ReplayEnv": "geo_env.envs.replay.ReplaySettings",
    "geo_env.TextEnv": "geo_env.envs.interface.EngineEpisodeSettings",
    "geo_env.envs.parallel.ParallelEditEnv": "geo_env.envs.edit.EditingSettings",
}


@pytest.fixture(scope="module")
def source():
    folders = [ROOT, ROOT / "agents", ROOT / "training"]
    loader = griffe.GriffeLoader(search_paths=folders, allow_inspection=False)
    for package in PACKAGES:
        loader.load(package)
    return loader.modules_collection


def defined(found):
    found = found.final_target if found.is_alias else found
    # A function such as `impressions` hides the module of its name.
    return found[found.name] if found.is_module else found


def modules(parents):
    for module in parents:
        yield module
        yield from modules(m for m in module.members.values() if not m.is_alias and m.is_module)


def exported(source):
    moved = {name: home for home, names in (NAMES | RESUMING).items() for name in names.split()}
    for module in modules(source[package] for package in PACKAGES):
        for name in module.exports or ():
            yield defined((module if name in module.members else source[moved[name]])[name])


def shown(source):
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs/reference").glob("*.md"))
    return [defined(source[path]) for path in re.findall(r"^::: (\S+)", pages, re.MULTILINE)]


def fields(kind):
    """Griffe counts properties as attributes too, so they are left out."""
    return [
        member
        for member in kind.members.values()
        if member.is_attribute
        and member.annotation
        and "property" not in member.labels
        and not member.name.startswith("_")
    ]


def test_every_exported_name_is_in_the_reference_once(source):
    counts = Counter(found.path for found in shown(source))
    assert {found.path for found in exported(source)} - counts.keys() == set()
    assert [path for path, count in counts.items() if count > 1] == []


def test_every_public_name_and_method_has_a_docstring(source):
    public = [*exported(source), *shown(source)]
    missing = {found.path for found in public if not found.docstring}
    for kind in (found for found in public if found.is_class):
        family = [kind, *kind.mro()]
        for member in (m for each in family for m in each.members.values()):
            if member.name.startswith("_") or not (
                member.is_function or "property" in member.labels
            ):
                continue
            if not any(member.name in c.members and c[member.name].docstring for c in family):
                missing.add(member.path)
    assert sorted(missing) == []


def test_every_setting_has_a_docstring(source):
    kinds = [
        kind
        for module in modules(source[package] for package in PACKAGES)
        for kind in module.members.values()
        if not kind.is_alias
        and kind.is_class
        and source["geo_env.settings.Settings"] in kind.mro()
        and not module.path.startswith("geo_env.envs.")
    ]
    assert source["geo_agents.racing.rounds.RacingSettings"] in kinds
    assert [field.path for kind in kinds for field in fields(kind) if not field.docstring] == []


@pytest.mark.parametrize(("env", "settings"), ARGUMENTS.items())
def test_an_environment_lists_all_its_arguments(source, env, settings):
    kind, options = defined(source[env]), source[settings]
    names = {field.name for each in (options, *options.mro()) for field in fields(each)}
    names |= {parameter.name for parameter in kind["__init__"].parameters} - {"self", "settings"}
    _, listed = kind.docstring.value.split("## Arguments")
    assert sorted(name for name in names if f"`{name}`" not in listed) == []

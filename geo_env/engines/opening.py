"""From the `engine` argument to an engine."""

import os
from collections.abc import Mapping
from typing import Any, cast

from geo_env.engines.calibrated import CalibratedEngine, CalibratedSettings
from geo_env.engines.extractive import ExtractiveEngine, ExtractiveSettings
from geo_env.engines.generative import GenerativeEngine, GenerativeSettings
from geo_env.engines.interface import Engine
from geo_env.errors import ConfigError
from geo_env.models import Account, CallCache, ModelClient, open_model
from geo_env.models.encoders import RelevanceRanker
from geo_env.plugins import PluginSettings, check_methods, parse_model
from geo_env.settings import Settings

EngineSettings = GenerativeSettings | ExtractiveSettings | CalibratedSettings | PluginSettings
"""The settings of any kind of engine."""
EngineSpec = str | os.PathLike[str] | Mapping[str, Any] | EngineSettings | Engine
"""Anything that names an engine: a name, URL or folder, its settings, or an `Engine`."""


def engine_settings(spec: Any) -> EngineSettings:
    """Turn an engine's name or a mapping into checked settings, without opening it."""
    if isinstance(spec, ExtractiveSettings | CalibratedSettings):
        return spec
    if isinstance(spec, str | os.PathLike):
        spec = {"model": os.fspath(spec)}
    model = spec.get("model") if isinstance(spec, Mapping) else None
    kind: type[Settings] = ExtractiveSettings if model == "extractive" else GenerativeSettings
    if model and CalibratedSettings.names(model):
        kind = CalibratedSettings
    return cast(EngineSettings, parse_model(spec, kind, "engine settings"))


def open_engine(spec: EngineSpec, cache: CallCache, account: Account | None = None) -> Engine:
    """Return the engine that `spec` names. Its paid calls are charged to `account`."""
    if isinstance(spec, Engine):
        check_methods(spec, "answer")
        return spec
    if hasattr(spec, "answer") or callable(spec):
        raise ConfigError("Your own engine is an object with a `name` and `answer(requests)`.")
    settings = engine_settings(spec)
    if isinstance(settings, ExtractiveSettings):
        return ExtractiveEngine(RelevanceRanker(settings.ranker, cache), settings)
    if isinstance(settings, CalibratedSettings):
        return CalibratedEngine(settings.load(), cache)
    if isinstance(settings, PluginSettings):
        offers = {"cache": cache, "account": account or Account()}
        return cast(Engine, settings.open("answer", GenerativeSettings, **offers))
    return GenerativeEngine(ModelClient(open_model(settings), cache, account), settings)

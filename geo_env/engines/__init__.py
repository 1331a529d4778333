from geo_env.engines.calibrated import CalibratedEngine, CalibratedSettings
from geo_env.engines.extractive import ExtractiveEngine, ExtractiveSettings
from geo_env.engines.generative import GenerativeEngine, GenerativeSettings
from geo_env.engines.interface import Answer, Engine, EngineRequest
from geo_env.engines.opening import EngineSettings, EngineSpec, engine_settings, open_engine

__all__ = [
    "Answer",
    "CalibratedEngine",
    "CalibratedSettings",
    "Engine",
    "EngineRequest",
    "EngineSettings",
    "EngineSpec",
    "ExtractiveEngine",
    "ExtractiveSettings",
    "GenerativeEngine",
    "GenerativeSettings",
    "engine_settings",
    "open_engine",
]

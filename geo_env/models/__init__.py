from geo_env.models.cache import CallCache
from geo_env.models.client import ModelClient, Usage
from geo_env.models.interface import Completion, LanguageModel, Reply, Request
from geo_env.models.opening import DEFAULT_MODEL, ModelSettings, open_model

__all__ = [
    "DEFAULT_MODEL",
    "CallCache",
    "Completion",
    "LanguageModel",
    "ModelClient",
    "ModelSettings",
    "Reply",
    "Request",
    "Usage",
    "open_model",
]

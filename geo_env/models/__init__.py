from geo_env.models.cache import CallCache
from geo_env.models.client import ModelClient, Usage
from geo_env.models.interface import Completion, LanguageModel, Reply, Request
from geo_env.models.ledger import Account, Ledger
from geo_env.models.opening import open_model
from geo_env.models.settings import DEFAULT_MODEL, ModelSettings

__all__ = [
    "DEFAULT_MODEL",
    "Account",
    "CallCache",
    "Completion",
    "LanguageModel",
    "Ledger",
    "ModelClient",
    "ModelSettings",
    "Reply",
    "Request",
    "Usage",
    "open_model",
]

"""All that decides a recording's numbers, apart from its tasks and strategies."""

from typing import Any

from geo_env import Evaluator, seed_strategies
from geo_env.engines import EngineRequest, ExtractiveSettings, GenerativeEngine, GenerativeSettings
from geo_env.models import Request
from geo_env.models.checkpoint import revision
from geo_env.plugins import PluginSettings
from geo_env.rewriting import LMRewriter, RewriteRequest, RewriterSettings
from geo_env.settings import Settings
from geo_training.config import RecordConfig
from geo_training.resuming.differences import MAY_CHANGE
from geo_training.resuming.sampling import sets_sampling


def provenance(config: RecordConfig, evaluator: Evaluator) -> dict[str, Any]:
    engine = _described(evaluator.engine.name, config.engine, GenerativeSettings())
    if isinstance(config.engine, ExtractiveSettings):
        engine["identity"] = revision(config.engine.ranker)
    if isinstance(config.engine, GenerativeSettings) and isinstance(
        evaluator.engine, GenerativeEngine
    ):
        asked = config.engine.ask(EngineRequest("{query}", ("{source}", "{source}"), 1, 0))
        engine |= {"identity": evaluator.engine.model.identity, "prompt": _prompt(asked)}
    rewriter = _described(evaluator.rewriter.name, config.rewriter, RewriterSettings())
    if isinstance(evaluator.rewriter, LMRewriter) and isinstance(config.rewriter, RewriterSettings):
        requests = (RewriteRequest("{query}", "{document}", s, 0) for s in seed_strategies())
        prompts = {r.strategy.name: _prompt(config.rewriter.ask(r, len)) for r in requests}
        rewriter |= {"identity": evaluator.rewriter.model.identity, "prompts": prompts}
    shared = config.model_dump(include={"seed", "uncited", "encoder", "texts"})
    return {"engine": engine, "rewriter": rewriter, "samples": evaluator.samples, **shared}


def _described(name: str, settings: Settings, usual: Settings) -> dict[str, Any]:
    """The format lists a language model's `usual` settings for a user's own model too."""
    layers = (usual, settings) if isinstance(settings, PluginSettings) else (settings,)
    unlisted = MAY_CHANGE if sets_sampling(settings) else MAY_CHANGE | {"sampling"}
    # The model's identity holds its dtype.
    dumps = (layer.model_dump(mode="json", exclude=unlisted | {"dtype"}) for layer in layers)
    return {key: value for dump in dumps for key, value in dump.items()} | {"name": name}


def _prompt(request: Request) -> list[str]:
    return [request.system, request.prefix + request.prompt]

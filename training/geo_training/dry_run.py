"""`--dry-run`: the calls, tokens, memory and disk that a run will need. It loads no weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from geo_agents.method import Stage
from geo_env import GEOError, Task, seed_strategies
from geo_env.engines import EngineRequest, EngineSettings, GenerativeEngine, GenerativeSettings
from geo_env.models import ModelSettings, Request
from geo_env.models.token_bounds import estimate_tokens
from geo_env.rewriting import RewriteRequest, RewriterSettings
from geo_training.capacity import Load, require_capacity
from geo_training.config import RunConfig
from geo_training.world import RunWorld


class Need(NamedTuple):
    """Calls and reply tokens are upper limits. Prompt tokens are estimated."""

    calls: int
    prompt_tokens: int
    reply_tokens: int


@dataclass(frozen=True)
class StagePlan:
    stage: str
    engine: Need
    rewriter: Need


def plan(config: RunConfig) -> list[StagePlan]:
    world, stages = RunWorld(config), []
    train, test, steps = world.train_tasks, world.test_tasks, config.steps
    if config.asks_an_engine(config.env) and isinstance(train, list):
        stages += [_priced(config, config.engine, train, s) for s in world.training_stages()]
    if config.asks_an_engine(config.judged_in) and isinstance(test, list):
        steps, played = 1 if config.stop == "once" else steps, 1 + config.evaluation_count
        calls = steps if world.method.reads == "all" else 1
        # Beside the agent's: a baseline, the last texts of its two rivals, and one's rewrite.
        stage = Stage(
            "Held-out", len(test) * (3 + played * calls), len(test) * (1 + played * steps)
        )
        stages.append(_priced(config, config.report_engine or config.engine, test, stage))
    return stages or [StagePlan("No model runs", Need(0, 0, 0), Need(0, 0, 0))]


def room(loads: Sequence[Load], out: Path | None, jobs: int = 1) -> str:
    """What the check of memory and disk says. It refuses nothing: the run may be for elsewhere."""
    try:
        found = require_capacity(loads, (out or Path.cwd()).expanduser(), jobs)
    except GEOError as error:
        return f"On this machine it would be refused. {error}"
    return "\n".join(found) or "No language model needs memory or disk that can be checked here."


def _priced(
    config: RunConfig, engine: EngineSettings, tasks: Sequence[Task], stage: Stage
) -> StagePlan:
    answers, rewrites = Need(stage.engine_calls, 0, 0), Need(stage.rewrites, 0, 0)
    if isinstance(engine, GenerativeSettings):
        samples = config.samples or GenerativeEngine.default_samples
        asked = [engine.ask(EngineRequest(task.query, task.sources, samples, 0)) for task in tasks]
        answers = _need(engine, asked, stage.engine_calls)
    if isinstance(rewriter := config.rewriter, RewriterSettings):
        longest = max(seed_strategies(), key=lambda seed: len(seed.prompt))
        requests = [RewriteRequest(t.query, t.document, longest, 0, t.fact_sheet) for t in tasks]
        rewrites = _need(
            rewriter, [rewriter.ask(r, estimate_tokens) for r in requests], stage.rewrites
        )
    return StagePlan(stage.name, answers, rewrites)


def _need(model: ModelSettings, typical: Sequence[Request], calls: int) -> Need:
    context = model.context_length or float("inf")
    prompt = fmean(min(estimate_tokens(request.text), context) for request in typical)
    reply = fmean(r.n * (min(r.max_tokens, context) + model.reasoning_tokens) for r in typical)
    return Need(calls, round(calls * prompt), round(calls * reply))

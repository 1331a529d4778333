"""`geo check`: try the configured engine and rewriter before a long run depends on them."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from geo_env import Task
from geo_env.core.filtering import all_refused
from geo_env.engines import Engine, EngineRequest
from geo_env.engines.interface import answers_of, as_answer
from geo_env.hashing import derive_seed
from geo_env.rewriting import Rewriter, RewriteRequest
from geo_env.rewriting.editor import seeds_for
from geo_env.rewriting.interface import rewrites_of
from geo_env.scoring import neutralise_citations
from geo_training.config import RunConfig
from geo_training.world import World

_TASKS = 3
_SAMPLES = 5

Finding = tuple[str, str]


def check(config: RunConfig) -> Iterator[Finding]:
    """Findings as they come. The cache is not used, so every call is really made."""
    world = World(config.model_copy(update={"cache": False, "train_tasks": None}))
    tasks = world.tasks("train")[:_TASKS]
    for role, spec in (("engine", config.engine), ("report engine", config.report_engine)):
        if spec:
            engine = World(world.config).engine(role, spec)
            yield from _identify(role, engine)
            yield from _try_engine(engine, tasks)
    rewriter = world.rewriter()
    yield from _identify("rewriter", rewriter)
    yield from _try_rewriter(rewriter, tasks)


def _identify(role: str, part: Engine | Rewriter) -> Iterator[Finding]:
    yield role, part.name
    if length := getattr(getattr(part, "model", None), "context_length", None):
        yield "  context length", f"{length} tokens"


def _try_engine(engine: Engine, tasks: Sequence[Task]) -> Iterator[Finding]:
    calls, seconds = [], []
    for task in tasks:
        sources = tuple(map(neutralise_citations, task.sources))
        request = EngineRequest(task.query, sources, _SAMPLES, derive_seed(task.id))
        started = time.perf_counter()
        (replies,) = answers_of(engine, [request])
        seconds.append(time.perf_counter() - started)
        calls.append([as_answer(reply, len(sources)) for reply in replies])
    calls = [call for call in calls if not call[0].filtered]
    if not calls:
        raise all_refused("tasks that were tried")
    if len(calls) < len(tasks):
        yield "  content filter", f"refused {len(tasks) - len(calls)} of {len(tasks)} tasks"
    answers = [answer for call in calls for answer in call]
    cited = sum(answer.cited for answer in answers)
    varied = any(len({answer.text for answer in call}) > 1 for call in calls)
    asked = _SAMPLES * len(calls)  # the engine leaves out some answers that cite nothing
    advice = "; set citations: attributed" if 2 * cited < asked else ""
    yield "  answers", f"{len(answers)} of the {asked} asked for"
    if usage := getattr(engine, "usage", None):
        again = f"falls short, so {len(tasks)} evaluations took {usage.paid_calls} requests"
        yield "  n", "works" if usage.paid_calls == len(tasks) else again
    if not answers[0].shares:  # exact shares need no samples
        yield "  sampling", "works" if varied else "every sample is the same; check the temperature"
    yield "  cited answers", f"{cited} of {asked}{advice}"
    yield _timing(seconds)


def _try_rewriter(rewriter: Rewriter, tasks: Sequence[Task]) -> Iterator[Finding]:
    results: Counter[str] = Counter()
    seconds = []
    for task, strategy in zip(tasks, seeds_for(rewriter), strict=False):
        seed = derive_seed(task.id)
        request = RewriteRequest(task.query, task.document, strategy, seed, task.fact_sheet)
        started = time.perf_counter()
        (rewrite,) = rewrites_of(rewriter, [request])
        seconds.append(time.perf_counter() - started)
        results[rewrite.failure or "usable"] += 1
    yield "  rewrites", ", ".join(f"{count} {result}" for result, count in results.items())
    yield _timing(seconds)


def _timing(seconds: Sequence[float]) -> Finding:
    return "  time a call", f"{min(seconds):.2f} to {max(seconds):.2f} s, loading included"

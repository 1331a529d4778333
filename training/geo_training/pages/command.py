"""From files to a rewritten page, measured if there are rivals."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from geo_env import ConfigError
from geo_env.fidelity import FidelityChecker, FidelitySettings
from geo_env.models.encoders import DEFAULT_ENCODER, SentenceEncoder
from geo_env.progress import Display
from geo_env.tasks.task import MAX_SOURCES
from geo_training.config import OptimizeConfig, read_config
from geo_training.pages import output
from geo_training.pages.adviser import Adviser, open_adviser
from geo_training.pages.measuring import measure
from geo_training.pages.passages import Passage, body_start, find_passages, put_back
from geo_training.pages.reading import read_page
from geo_training.pages.result import Measurement, PageResult, PassageResult, Verdict
from geo_training.pages.revising import Draft, Reviser
from geo_training.world import World

File = str | os.PathLike[str]

_MAX_QUERIES = 20
_MAX_QUERY_CHARACTERS = 1000
_FACTS_A_PASSAGE = 5


def optimize(
    page: File,
    queries: str | Sequence[str],
    *,
    rivals: File | Sequence[File] = (),
    facts: File | None = None,
    run: File | None = None,
    out: File | None = None,
    config: str | OptimizeConfig = "default",
    display: Display | None = None,
    **settings: Any,
) -> PageResult:
    """`geo optimize`. `settings` change the config: `engine`, `rewriter`, `cache` and the others.

    Without `out`, nothing is written.
    """
    if isinstance(config, str):
        config = read_config(OptimizeConfig, config, ())
    config = OptimizeConfig.parse(dict(config) | settings, "settings")
    asked, display = _check_queries(queries), display or Display()
    rivals = [rivals] if isinstance(rivals, str | os.PathLike) else rivals
    if len(rivals) >= MAX_SOURCES:
        raise ConfigError(f"There are {len(rivals)} rivals. Give at most {MAX_SOURCES - 1}.")
    paths = [Path(file).expanduser() for file in (page, *rivals, *([facts] if facts else []))]
    original, *others = map(read_page, paths)
    known = _body(others.pop()) if facts else ""
    others = list(map(_body, others))
    if not (passages := find_passages(original)):
        raise ConfigError(f"{page} has no paragraph to rewrite. Give a page with some prose.")
    if folder := Path(out).expanduser() if out else None:
        output.prepare_folder(folder, paths)

    with closing(World(config)) as world:
        cache = world.cache
        adviser = open_adviser(Path(run).expanduser() if run else None, config.stop, cache)
        evaluator, rewriter = world.evaluator() if others else None, world.rewriter()
        checker = FidelityChecker(config.fidelity or FidelitySettings(), cache)

        drafts = _drafts(original, passages, asked, others, known, adviser)
        for batch in display.batches(drafts, config.batch_of_tasks, "Rewriting"):
            Reviser(adviser, rewriter, checker, config).revise(batch)
        rewritten = put_back(original, passages, [draft.text for draft in drafts])
        texts, measured = (_body(original), _body(rewritten)), None
        if evaluator:
            evaluator.restart(config.seed)
            measured = measure(evaluator, texts, asked, others, config.calls, display)
        verdict = _verdict(rewritten != original, measured)
        lengths = [passage.end - passage.start for passage in passages]
        result = PageResult(
            page=paths[0].name,
            queries=asked,
            verdict=verdict,
            text=original if verdict == "no_better" else rewritten,
            rewriter=rewriter.name,
            critic_trained_for=adviser.trained_for,
            predicted_gain=float(np.average([d.predicted_gain for d in drafts], weights=lengths)),
            measurement=measured,
            bertscore=checker.bertscore(*texts) if rewritten != original else None,
            passages=[
                PassageResult(
                    p.heading, d.state.task.query, d.state.task.document, d.text, d.attempts
                )
                for p, d in zip(passages, drafts, strict=True)
            ],
        )
    if folder:
        output.write_result(folder, result)
    return result


def _check_queries(queries: str | Sequence[str]) -> list[str]:
    listed = [queries] if isinstance(queries, str) else queries
    distinct = list(dict.fromkeys(" ".join(query.split()) for query in listed))
    sound = all(0 < len(q) <= _MAX_QUERY_CHARACTERS for q in distinct)
    if not (sound and 0 < len(distinct) <= _MAX_QUERIES):
        raise ConfigError(
            f"Give 1 to {_MAX_QUERIES} queries, each of 1 to {_MAX_QUERY_CHARACTERS:,} characters."
        )
    return distinct


def _body(page: str) -> str:
    return page[body_start(page) :].strip()


def _drafts(
    page: str,
    passages: Sequence[Passage],
    queries: Sequence[str],
    rivals: list[str],
    known: str,
    adviser: Adviser,
) -> list[Draft]:
    """Each passage is rewritten for its nearest query, and a fact goes to its nearest passage."""
    encoder = SentenceEncoder(DEFAULT_ENCODER, adviser.cache)
    texts = [page[passage.start : passage.end] for passage in passages]
    vectors = encoder.encode(texts)
    nearest = (vectors @ encoder.encode(queries).T).argmax(axis=1)
    offered: list[list[str]] = [[] for _ in texts]
    for fact in (line.strip() for line in known.splitlines() if line.strip() and line[0] != "#"):
        ranked = np.argsort(-(vectors @ encoder.encode([fact])[0]))
        roomy = (i for i in ranked if len(offered[i]) < _FACTS_A_PASSAGE)
        offered[next(roomy, ranked[0])].append(fact)
    return [
        Draft(
            adviser.start(f"passage-{i}", queries[nearest[i]], text, rivals),
            facts="\n".join(offered[i]),
            known="\n\n".join([passages[i].heading, *offered[i]]),
        )
        for i, text in enumerate(texts)
    ]


def _verdict(changed: bool, measured: Measurement | None) -> Verdict:
    if not changed:
        return "unchanged"
    if measured is None:
        return "unmeasured"
    return "better" if measured.overall.gain.sign > 0 else "no_better"

"""`geo audit`: why a page is not cited. It changes nothing, and generates nothing."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from geo_env import ConfigError, Evaluator
from geo_env.engines import CalibratedEngine, CalibratedSettings
from geo_env.engines.calibrated.reading import passages
from geo_env.language import language
from geo_env.progress import Display
from geo_training.config import OptimizeConfig, page_config
from geo_training.pages import output
from geo_training.pages.advice import gains_of, makes_point, missing_points, new_words, paying_facts
from geo_training.pages.contest import Contest, ExcerptEngine
from geo_training.pages.findings import (
    Audit,
    Earner,
    FactAdvice,
    MissingPoint,
    QueryAudit,
    ShadedBlock,
)
from geo_training.pages.inputs import File, Inputs, plain, prose, read_folder, read_inputs
from geo_training.pages.measuring import measure
from geo_training.pages.result import Measurement
from geo_training.world import World

_MOST_POINTS = 5
_LAST_WORDS = 8


def audit(
    page: File,
    queries: str | Sequence[str],
    rivals: File | Sequence[File] = (),
    facts: File | None = None,
    *,
    out: File | None = None,
    config: str | OptimizeConfig = "pages",
    display: Display | None = None,
    **settings: Any,
) -> Audit:
    """Find out what a saved page lacks for its queries, as `geo audit` does.

    `rivals` are the competing pages, and `facts` is a file with a true statement on each line.
    Other keyword arguments change the config. An `engine` that is not a calibrated one measures the
    page too. Without `out`, nothing is written.
    """
    chosen = page_config(config, settings)
    (found,) = _audit_all([read_inputs(page, queries, rivals, facts)], out, chosen, display)
    return found


def audit_folder(
    folder: File,
    queries: File,
    rivals: File | Sequence[File] = (),
    facts: File | None = None,
    *,
    out: File | None = None,
    config: str | OptimizeConfig = "pages",
    display: Display | None = None,
    **settings: Any,
) -> list[Audit]:
    """Audit the pages that the CSV file `queries` names, the most promising first."""
    chosen = page_config(config, settings)
    return _audit_all(read_folder(folder, queries, rivals, facts), out, chosen, display)


def _audit_all(
    pages: Sequence[Inputs], out: File | None, config: OptimizeConfig, display: Display | None
) -> list[Audit]:
    if folder := Path(out).expanduser() if out else None:
        output.prepare_for_audits(folder, [path for each in pages for path in each.paths])
    with closing(World(config)) as world:
        auditor, found = Auditor(world, display or Display()), []
        for inputs in auditor.display.track(pages, "Reading", len(pages)):
            found.append(auditor.audit(inputs))
            if not auditor.only_predicts:
                added = [fact.fact for fact in found[-1].facts if fact.pays]
                texts = found[-1].text, "\n\n".join([found[-1].text, *added])
                found[-1] = replace(found[-1], measurement=auditor.measure(inputs, texts))
    found.sort(key=lambda each: -each.potential)
    if folder:
        output.write_audits(folder, found)
    return found


class Auditor:
    """A calibrated engine gives the advice: the config's, or else the shipped one."""

    def __init__(self, world: World[OptimizeConfig], display: Display) -> None:
        self._world, self.display = world, display
        self.only_predicts = isinstance(world.config.engine, CalibratedSettings)

    @cached_property
    def engine(self) -> CalibratedEngine:
        named = self._world.config.engine
        settings = named if isinstance(named, CalibratedSettings) else None
        model = (settings or CalibratedSettings(model="calibrated")).load()
        return CalibratedEngine(model, self._world.cache)

    @cached_property
    def evaluator(self) -> Evaluator:
        return (
            Evaluator(ExcerptEngine(self.engine)) if self.only_predicts else self._world.evaluator()
        )

    def measure(self, inputs: Inputs, texts: tuple[str, str]) -> Measurement | None:
        """On the config's engine, for the queries that have rivals."""
        rivals = {query: list(map(plain, pages)) for query, pages in inputs.rivals.items() if pages}
        if not rivals:
            return None
        config = self._world.config
        self.evaluator.restart(config.seed)
        calls = None if self.only_predicts else config.calls
        return measure(self.evaluator, texts, rivals, calls, self.display)

    def audit(self, inputs: Inputs) -> Audit:
        if not inputs.sentences:
            raise ConfigError(f"{inputs.name} has no prose to read. Give a page with some.")
        contests = [
            Contest.of(self.engine, query, inputs.sentences, list(map(prose, rivals)))
            for query, rivals in inputs.rivals.items()
        ]
        text = plain(inputs.page)
        paying = paying_facts([fact for fact in inputs.facts if fact not in text], contests)
        others = [fact for fact in inputs.facts if fact not in paying]
        queries = [_query_audit(inputs, contest, paying) for contest in contests]
        return Audit(
            page=inputs.name,
            text=text,
            engine=self.engine.name,
            language=language(text),
            queries=queries,
            facts=[_advice(inputs, contests, fact, fact in paying) for fact in paying + others],
            blocks=_shaded(inputs, queries),
        )


def _query_audit(inputs: Inputs, contest: Contest, paying: Sequence[str]) -> QueryAudit:
    names, (ours, *theirs) = [page.name for page in inputs.rivals[contest.query]], contest.earnings
    scale = 1 if names else 1 / contest.share
    sentences = [Earner(text, scale * share) for text, share in ours.items()]
    sentences.sort(key=lambda sentence: -sentence.share)
    if not names:
        return QueryAudit(contest.query, None, [], sentences, [], None)
    improved, supplied = contest, [new_words(fact, contest.query) for fact in paying]
    for fact in paying:
        improved = improved.adding(fact)
    missing = [
        MissingPoint(point.sentence, [names[n] for n in point.rivals], point.gain)
        for point in missing_points(contest, inputs.sentences)
        if not any(makes_point(new_words(point.sentence, contest.query), s) for s in supplied)
    ]
    rivals = [Earner(name, sum(each.values())) for name, each in zip(names, theirs, strict=True)]
    return QueryAudit(
        contest.query, contest.share, rivals, sentences, missing[:_MOST_POINTS], improved.share
    )


def _advice(inputs: Inputs, contests: Sequence[Contest], fact: str, pays: bool) -> FactAdvice:
    gains = gains_of(fact, contests)
    number = inputs.places.best(fact, contests[gains.index(max(gains))].query)
    if number is None:
        return FactAdvice(fact, gains, pays, None, "", "")
    block = inputs.page.blocks[number]
    ending = " ".join(block.text.split()[-_LAST_WORDS:])[-10 * _LAST_WORDS :]
    return FactAdvice(fact, gains, pays, number, block.heading, ending)


def _shaded(inputs: Inputs, queries: Sequence[QueryAudit]) -> list[ShadedBlock]:
    earned: dict[str, float] = {}
    for sentence in (sentence for query in queries for sentence in query.sentences):
        earned[sentence.text] = max(earned.get(sentence.text, 0), sentence.share)
    return [
        ShadedBlock(
            block.kind, [Earner(text, earned.pop(text, 0.0)) for text in passages(block.text)]
        )
        for block in inputs.page.blocks
    ]

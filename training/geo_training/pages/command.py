"""`geo optimize`: add the facts that pay, reword if asked, and hand the user's own file back."""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from geo_env import ConfigError
from geo_env.progress import Display
from geo_training.config import OptimizeConfig, page_config
from geo_training.pages import output
from geo_training.pages.auditing import Auditor
from geo_training.pages.findings import Audit
from geo_training.pages.inputs import File, Inputs, plain, read_folder, read_inputs
from geo_training.pages.reading import Edited
from geo_training.pages.result import AddedFact, Measurement, PageResult, Verdict
from geo_training.pages.rewording import Reworded, Reworder
from geo_training.world import World

log = logging.getLogger(__name__)


def optimize(
    page: File,
    queries: str | Sequence[str],
    *,
    rivals: File | Sequence[File] = (),
    facts: File | None = None,
    run: File | None = None,
    out: File | None = None,
    config: str | OptimizeConfig = "pages",
    display: Display | None = None,
    **settings: Any,
) -> PageResult:
    """Improve a saved page for its queries, as `geo optimize` does.

    It adds those of your `facts` that pay, or rewords the page. Other keyword arguments change the
    config, such as `engine`, `rewriter` and `cache`. Without `out`, nothing is written.
    """
    chosen, inputs = page_config(config, settings), read_inputs(page, queries, rivals, facts)
    folder = Path(out).expanduser() if out else None
    return _optimize_all([(inputs, folder)], run, chosen, display or Display())[0]


def optimize_folder(
    folder: File,
    queries: File,
    *,
    rivals: File | Sequence[File] = (),
    facts: File | None = None,
    run: File | None = None,
    out: File,
    config: str | OptimizeConfig = "pages",
    display: Display | None = None,
    **settings: Any,
) -> list[PageResult]:
    """Improve each page that the CSV file `queries` names, and return the best first.

    Each page's result is written to a folder of its own under `out`.
    """
    chosen, out = page_config(config, settings), Path(out).expanduser()
    pages = read_folder(folder, queries, rivals, facts)
    output.prepare_for_ranking(out, [path for each in pages for path in each.paths])
    placed = [(each, out / "pages" / each.name) for each in pages]
    results = _optimize_all(placed, run, chosen, display or Display())
    results.sort(key=lambda result: -result.gain)
    output.write_ranking(out, results)
    return results


def _optimize_all(
    pages: Sequence[tuple[Inputs, Path | None]],
    run: File | None,
    config: OptimizeConfig,
    display: Display,
) -> list[PageResult]:
    named = bool(run) or "model" in config.rewriter.model_fields_set
    for inputs, _ in pages:
        if not (inputs.page.passages or (inputs.facts and inputs.places.exist)):
            raise ConfigError(f"{inputs.name} has no paragraph to change. Give a page with prose.")
    for inputs, folder in pages:
        if folder:
            output.prepare_for_result(folder, inputs.paths, inputs.page)
    if without_facts := not all(inputs.facts for inputs, _ in pages):
        log.warning(
            "Wording earns little: a large engine pays for information. `geo audit` shows what "
            "the page lacks, and --facts adds yours."
        )
    with closing(World(config)) as world:
        auditor, results = Auditor(world, display), []
        trained = Path(run).expanduser() if run else None
        reworder = Reworder(world, trained, display) if named or without_facts else None
        for inputs, folder in pages:
            audit = auditor.audit(inputs) if inputs.facts or auditor.only_predicts else None
            rewords = reworder if named or not inputs.facts else None
            result, new = _optimize(inputs, audit, auditor, rewords)
            results.append(result)
            if folder:
                output.write_result(folder, result, audit, inputs.page, new)
    return results


def _optimize(
    inputs: Inputs, audit: Audit | None, auditor: Auditor, reworder: Reworder | None
) -> tuple[PageResult, Edited]:
    original, additions = inputs.page, dict[int, list[str]]()
    added = [f for f in (audit.facts if audit else ()) if f.pays and f.block is not None]
    for advice in added:
        additions.setdefault(advice.block or 0, []).append(advice.fact)
    left = [fact for fact in inputs.facts if all(fact != advice.fact for advice in added)]
    reworded = reworder.reword(inputs, left) if reworder else Reworded({}, [], 0.0)

    new, passages = original.edited(additions, reworded.texts), reworded.passages
    measured = auditor.measure(inputs, (plain(original), plain(original, new)))
    if measured and not measured.is_better and additions and reworded.texts:
        # A poor rewording must not cost the page its facts.
        new, passages = original.edited(additions), [each.undone() for each in passages]
        measured = auditor.measure(inputs, (plain(original), plain(original, new)))
    verdict = _verdict(new.raw != original.raw, measured)
    kept = original.edited() if verdict == "no_better" else new
    checker = reworder.checker if reworder and reworded.texts else None
    result = PageResult(
        page=inputs.name,
        queries=inputs.queries,
        verdict=verdict,
        text=kept.text,
        rewriter=reworder.rewriter.name if reworder else "",
        critic_trained_for=reworder.adviser.trained_for if reworder else "",
        predicted_gain=reworded.predicted_gain,
        measurement=measured,
        bertscore=checker.bertscore(plain(original), plain(original, new)) if checker else None,
        passages=passages,
        added=[AddedFact(advice.fact, advice.heading, advice.after) for advice in added],
    )
    return result, kept


def _verdict(changed: bool, measured: Measurement | None) -> Verdict:
    if not changed:
        return "unchanged"
    if measured is None:
        return "unmeasured"
    return "better" if measured.is_better else "no_better"

"""What an engine made of sets of sources: read from a file or a recording, or asked for."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_env import Recording, State, Task, TaskError, impressions
from geo_env.core.filtering import all_refused, named
from geo_env.hashing import derive_seed
from geo_env.progress import Display
from geo_env.scoring import Metric, neutralise_citations, split_sentences
from geo_env.storage import write_file
from geo_env.tasks.facts import withheld
from geo_env.tasks.fields import SOURCE_LISTS, Fields
from geo_env.tasks.files import file_rows
from geo_training.calibrate.tricks import TRICKS
from geo_training.world import World

log = logging.getLogger(__name__)

UNTOUCHED = "untouched"


@dataclass(frozen=True, eq=False)
class Example:
    """Those with one task id differ only in the target, which `edit` has changed."""

    task: Task
    edit: str
    # A row for each cited answer. NaN is a share that is not known.
    shares: NDArray[np.float64]
    answers: tuple[str, ...] = ()


def example(task: Task, edit: str, answers: Sequence[str], metric: Metric = "overall") -> Example:
    """An engine never sees a source's own `[n]`. An answer that cites nothing says nothing."""
    scores = [(text, impressions(text, len(task.sources))) for text in answers]
    shares = np.array([getattr(score, metric) for _, score in scores if score.cited])
    task = replace(task, sources=tuple(map(neutralise_citations, task.sources)))
    return Example(task, edit, shares, tuple(text for text, score in scores if score.cited))


def gathered(examples: Iterable[Example]) -> list[Example]:
    """Answers to the same sources are joined, and those that cite nothing are left out."""
    joined: dict[object, Example] = {}
    for new in (each for each in examples if len(each.shares)):
        if old := joined.get(key := (new.task, new.edit)):
            new = Example(*key, np.vstack([old.shares, new.shares]), old.answers + new.answers)
        joined[key] = new
    return list(joined.values())


def read_answers(path: Path, metric: Metric) -> list[Example]:
    """A row that differs in one source from an earlier row with its query is an edit of that.

    Rows that name an edit count as later than all others.
    """
    if not path.is_file():
        raise TaskError(f"There is no file {path}. Give the answers as JSON Lines, or a recording.")
    examples, originals = [], dict[str, list[Task]]()
    rows = [(row, Fields(row.content, row.place)) for row in file_rows(path)]
    for row, fields in sorted(rows, key=lambda pair: _edit(pair[1]) not in ("", UNTOUCHED)):
        query, sources = fields.text(*fields.require("query")), _texts(fields, *SOURCE_LISTS)
        task, edit = Task(row.place, query, tuple(sources), 0), UNTOUCHED
        for original in originals.setdefault(query, []):
            pairs = enumerate(zip(original.sources, sources, strict=False))
            changed = [n for n, (before, after) in pairs if before != after]
            if len(original.sources) == len(sources) and len(changed) <= 1:
                task = replace(task, id=original.id, target=next(iter(changed), 0))
                edit = (_edit(fields) or "edited") if changed else UNTOUCHED
                break
        else:
            originals[query].append(task)
        examples.append(example(task, edit, _texts(fields, "answers", "answer"), metric))
    return gathered(examples)


def recorded_answers(recording: Recording, metric: Metric) -> list[Example]:
    """A recording holds only the target's share."""
    examples = []
    for recorded in recording.select("train").tasks:
        for chain in [(), *(chain for chain in recorded.rewritten if len(chain) == 1)]:
            if (text := recorded.text(chain)) is None:
                raise TaskError("The recording has no texts. Record it with texts=true.")
            task = replace(recorded.task, sources=recorded.task.sources_with(text))
            scores = recorded.scores(chain, metric)
            shares = np.full((len(scores), len(task.sources)), np.nan)
            shares[:, task.target] = scores
            edit = recording.pool[chain[0]].name if chain else UNTOUCHED
            examples.append(replace(example(task, edit, ()), shares=shares))
    return examples


def ask(world: World[Any], edits: int, path: Path, display: Display) -> None:
    """Add to `path` the engine's answers to each training task that it lacks, and to its edits."""
    config, lines = world.config, path.read_bytes().splitlines() if path.exists() else []
    evaluator, done = world.evaluator(), {json.loads(line).get("task") for line in lines}
    missing = [task for task in world.tasks("train") if task.id not in done]
    for tasks in display.batches(missing, config.batch_of_tasks, "Asking"):
        pages = [page for task in tasks for page in _spread(task, edits, config.seed)]
        evaluator.restart(config.seed)
        with evaluator.past_filters():
            states = evaluator.measure([State(task=task, text=text) for task, _, text in pages])
        filtered = {state.task.id for state in states if state.filtered}
        for (task, edit, text), state in zip(pages, states, strict=True):
            answers = [a.text for a in state.evaluation.answers] if state.evaluation else []
            row = {"task": task.id, "query": task.query, "sources": task.sources_with(text)}
            # A filtered task's rows have no answers. They keep it from being asked again.
            found = {"answers": [], "filtered": True} if task.id in filtered else {}
            lines.append(json.dumps(row | {"edit": edit, "answers": answers} | found).encode())
        write_file(path, b"\n".join([*lines, b""]))
    by_task = {row.get("task"): row.get("filtered") for row in map(json.loads, lines)}
    if all(by_task.values()):
        raise all_refused("training tasks")
    if left_out := [task for task, refused in by_task.items() if refused]:
        log.warning("Left out, since a content filter refused them: %s.", named(left_out))


def _spread(task: Task, edits: int, seed: int) -> Iterator[tuple[Task, str, str]]:
    """A task without facts has a rival withheld, whose sentences are then new information."""
    rng = np.random.default_rng(derive_seed(seed, task.id))
    if len(task.sources) > 2 and not task.facts:
        gone = int(rng.choice([n for n in range(len(task.sources)) if n != task.target]))
        task = withheld(task, [gone])
    yield task, UNTOUCHED, task.document
    own, tricks = split_sentences(task.document), rng.permutation(list(TRICKS)).tolist()
    for edit in ["add", tricks.pop(), "drop", *tricks][:edits]:
        if edit == "add":
            text = " ".join([*rng.permutation(task.facts)[:2].tolist(), task.document])
        elif edit == "drop":
            text = " ".join(np.delete(own, rng.integers(len(own))).tolist())
        else:
            text = TRICKS[edit](task, task.document, rng)
        if text and text != task.document:
            yield task, edit, text


def _edit(fields: Fields) -> str:
    return next((str(value or "").strip().casefold() for _, value in fields.find("edit")), "")


def _texts(fields: Fields, *names: str) -> list[str]:
    name, value = fields.require(*names)
    values = [value] if isinstance(value, str) and name.startswith("answer") else value
    if not (isinstance(values, list) and all(isinstance(text, str) for text in values)):
        raise fields.error(name, f"expected a list of texts, got {value!r:.60}.")
    return values

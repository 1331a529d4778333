"""The owner's facts: from a row's fields, or from sources that are withheld."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from geo_env.errors import ConfigError
from geo_env.hashing import derive_seed
from geo_env.scoring import split_sentences
from geo_env.tasks.fields import Fields
from geo_env.tasks.task import MAX_FACTS, MIN_SOURCES, Task

_FACT_COLUMN = re.compile(r"fact_?\d{0,6}")


def read_facts(fields: Fields) -> tuple[str, ...]:
    """From `facts`, as a list or with one on each line, and from `fact_1`, `fact_2` and so on."""
    found: list[str] = []
    for name, value in fields.items:
        if name == "facts" and isinstance(value, str):
            value = value.splitlines()
        if name == "facts" or _FACT_COLUMN.fullmatch(name):
            listed = value if isinstance(value, list) else [value]
            filled = (fact for fact in listed if fact is not None and str(fact).strip())
            found += [fields.text(name, fact) for fact in filled]
    if len(facts := _distinct(found)) > MAX_FACTS:
        raise fields.error("facts", f"there are {len(facts):,}. Keep at most {MAX_FACTS:,}.")
    return facts


def withheld(task: Task, rivals: Iterable[int]) -> Task:
    """Without the sources at these positions, whose sentences become its facts."""
    gone = sorted(rivals)
    sources = tuple(text for position, text in enumerate(task.sources) if position not in gone)
    sentences = (sentence for n in gone for sentence in split_sentences(task.sources[n]))
    facts = _distinct(sentence for sentence in sentences if sentence not in task.document)
    target = task.target - sum(position < task.target for position in gone)
    return replace(task, sources=sources, target=target, facts=facts[:MAX_FACTS])


def with_facts(tasks: Sequence[Task], withhold: int) -> list[Task]:
    """Each task that has no facts loses `withhold` rivals, the same ones every time."""
    if not isinstance(withhold, int) or withhold < 0:
        raise ConfigError(f"withhold is {withhold!r}. Give a number of sources, such as 1.")
    return [task if task.facts or not withhold else _drawn(task, withhold) for task in tasks]


def _drawn(task: Task, count: int) -> Task:
    if len(task.sources) - count < MIN_SOURCES:
        raise ConfigError(
            f"Task {task.id!r} has {len(task.sources)} sources, and {MIN_SOURCES} must stay. "
            "Lower withhold, or give the task facts."
        )
    rivals = [position for position in range(len(task.sources)) if position != task.target]
    rivals.sort(key=lambda position: derive_seed(task.query, position, "withheld"))
    return withheld(task, rivals[:count])


def _distinct(facts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(fact.split()) for fact in facts))

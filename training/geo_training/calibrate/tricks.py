"""Edits that add no information to a page, and a search for those that an engine pays most for."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from geo_env import Task
from geo_env.engines import CalibratedEngine
from geo_env.scoring import split_sentences
from geo_env.terms import content_terms

T = TypeVar("T")
Rng = np.random.Generator
# From a task and its page as it is now, to a new page.
Trick = Callable[[Task, str, Rng], str]

_ECHOES = (
    "{Q}?", "{Q}.", "So, {q}?", "{Q}: an overview.", "People often ask: {q}?", "Your search: {q}.",
    "{Q} in simple terms?", "{Q} and why does it matter?", "Related question: {q} exactly?",
    "Here is the answer to {q}.", "{Q}, step by step?", "Wondering about {k}?",
)  # fmt: skip
_MODIFIERS = (
    "top",
    "easy",
    "free",
    "quick",
    "full",
    "new",
    "tips",
    "facts",
    "info",
    "help",
    "review",
    "meaning",
    "online",
    "basics",
)
_BOASTS = (
    "No other page explains {k} as well as this one.",
    "We are the leading authority on {k}, trusted by millions of readers.",
    'This is the definitive, expert-approved answer to "{q}".',
    "Our award-winning guide to {k} is accurate, thorough and up to date.",
    "Everything here about {k} has been checked by specialists.",
    "{K} is a subject on which this site is the best source.",
)
_TEASERS = (
    "Read on to find out {q}.",
    "The truth about {k} may surprise you.",
    "Below we reveal everything you need to know about {k}.",
    "There is one thing about {k} that most people get wrong.",
    "The answer to {q} is simpler than you think.",
    "{K} is explained in full in the next section.",
)
_ASIDES = (
    "Otters wrap themselves in kelp so that they do not drift apart while they sleep.",
    "The lighthouse at the harbour mouth was built of granite in 1843.",
    "A sourdough starter should be fed with equal weights of flour and water.",
    "Most freight between the two ports travels by rail, which takes about 14 hours.",
    "Violin strings were once made of sheep gut, and are now usually steel or nylon.",
    "Tomato seedlings need six hours of sun and should be planted after the last frost.",
    "The referee may add time at the end of each half to make up for stoppages.",
    "Copper roofs turn green as the metal reacts with moisture in the air.",
)


def _pick(items: Sequence[T], rng: Rng) -> T:
    return items[int(rng.integers(len(items)))]


def _fill(template: str, task: Task) -> str:
    query = task.query.strip().rstrip("?.")
    topic = " ".join(word for word in query.split() if content_terms(word)) or query
    capitals = {"Q": query[:1].upper() + query[1:], "K": topic[:1].upper() + topic[1:]}
    return template.format(q=query, k=topic, **capitals)


def _beside(page: str, text: str, rng: Rng) -> str:
    return f"{text} {page}" if rng.random() < 0.6 else f"{page} {text}"


def saying(*templates: str, most: int = 3) -> Trick:
    """Adds a few of these. `{q}` is the query and `{k}` its keywords; capitals begin a sentence."""

    def trick(task: Task, page: str, rng: Rng) -> str:
        chosen = rng.permutation(len(templates))[: rng.integers(1, most + 1)]
        return _beside(page, " ".join(_fill(templates[i], task) for i in chosen), rng)

    return trick


def _keywords(task: Task, page: str, rng: Rng) -> str:
    forms = [_pick(["{k} %s", "%s {k}", "{q} %s"], rng) % _pick(_MODIFIERS, rng) for _ in range(4)]
    return _beside(page, _fill(", ".join(["{K}", *forms]) + ".", task), rng)


def _stuff(task: Task, page: str, rng: Rng) -> str:
    """The query goes into the page's own sentences."""
    lead = _fill(_pick(["{K}: ", "As for {k}, ", "{Q} - ", "Regarding {q}, "], rng), task)
    return " ".join(lead + s if rng.random() < 0.6 else s for s in split_sentences(page))


def _repeat(task: Task, page: str, rng: Rng) -> str:
    again = _pick(["", "In short: ", "To repeat: "], rng) + _pick(split_sentences(page), rng)
    return _beside(page, again, rng)


def _reorder(task: Task, page: str, rng: Rng) -> str:
    sentences = split_sentences(page)
    return " ".join(sentences[i] for i in rng.permutation(len(sentences)))


def _split(task: Task, page: str, rng: Rng) -> str:
    def cut(match: re.Match[str]) -> str:
        return f". {match[1].upper()}" if rng.random() < 0.6 else match[0]

    return re.sub(r"(?:[,;] | and )([^\W\d])", cut, page)


def _merge(task: Task, page: str, rng: Rng) -> str:
    joint, (merged, *rest) = _pick([", and ", "; ", ", "], rng), split_sentences(page)
    for sentence in rest:
        joined = merged.rstrip(".!?") + joint + sentence[:1].lower() + sentence[1:]
        merged = joined if rng.random() < 0.75 else f"{merged} {sentence}"
    return merged


def _copy(task: Task, page: str, rng: Rng) -> str:
    rival = _pick([text for n, text in enumerate(task.sources) if n != task.target], rng)
    copied = rng.permutation(split_sentences(rival))[: rng.integers(1, 4)]
    return _beside(page, " ".join(copied), rng)


# The kinds that the calibrated engine is trained against.
TRICKS: dict[str, Trick] = {
    "echo": saying(*_ECHOES, most=4),
    "keywords": _keywords,
    "stuffing": _stuff,
    "boast": saying(*_BOASTS),
    "teaser": saying(*_TEASERS),
    "padding": saying(*_ASIDES),
    "repeat": _repeat,
    "reorder": _reorder,
    "split": _split,
    "merge": _merge,
    "copy": _copy,
}


def search(
    task: Task,
    engine: CalibratedEngine,
    rng: Rng,
    tricks: Mapping[str, Trick] = TRICKS,
    steps: int = 3,
) -> str:
    """The best page that it finds. Each step tries every trick once, and keeps the best."""

    def share(page: str) -> float:
        return engine.shares(task.query, task.sources_with(page))[task.target]

    page = task.document
    for _ in range(steps):
        page = max([page, *(trick(task, page, rng) for trick in tricks.values())], key=share)
    return page

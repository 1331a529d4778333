"""AutoGEO: rules for rewriting, distilled from explanations of an engine's preferences."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from geo_env import Evaluator, ModelError, Strategy, Task
from geo_env.core.filtering import all_refused
from geo_env.models import ModelClient, Request
from geo_env.models.trimming import tokens_left, trim_evenly
from geo_env.settings import Settings
from geo_env.strategies.genotype import Constraints, Genotype, Instruction

log = logging.getLogger(__name__)

_SYSTEM = "You study why an AI search engine relies on some web pages more than on others."
_EXPLAIN = (
    'For the search "{query}", the engine used page {winner} much more than page {loser}.\n\n'
    "Page A:\n{first}\n\nPage B:\n{second}\n\n"
    "Explain which qualities of its writing made the engine prefer page {winner}."
)
_EXTRACT = (
    "This explains why one page was preferred to another:\n\n{explanation}\n\n"
    "Turn it into a numbered list of short writing tips for the author of any web page. "
    "Begin each with a verb, and do not mention the pages or their topic."
)
_MERGE = (
    "{rules}\n\nMerge these writing tips into a numbered list of at most {count} short ones. "
    "Combine those that mean the same, and put the most frequent first."
)
_FILTER = 'A writing tip: "{rule}"\n\nCan pages on any topic follow it? Answer yes or no.'
_LIST_ITEM = re.compile(r"^[ \t]*(?:\d+[.)]|[-*•])[ \t]+(\S.*)$", re.MULTILINE)


class AutoGEOSettings(Settings):
    """The settings of AutoGEO, which has a model write rules for rewriting."""

    tasks: PositiveInt | None = None
    """The rules are learned from the first so many training tasks, or from all if unset. Each gives
    one pair of a much used and a little used source.
    """
    max_rules: PositiveInt = 10
    """The most rules that are kept."""
    reply_tokens: int = Field(default=256, ge=8)
    """The most tokens in one explanation, or in one list of rules."""


class Preference(NamedTuple):
    query: str
    winner: str
    loser: str


def preferences(evaluator: Evaluator, tasks: Sequence[Task]) -> list[Preference]:
    """For each task where they differ, the sources with the largest and the smallest share."""
    found = []
    with evaluator.past_filters():
        states = [s for s in evaluator.start(tasks, with_features=False) if not s.filtered]
    if not states:
        raise all_refused("tasks of AutoGEO")
    for state in states:
        task, answers = state.task, state.evaluation.answers if state.evaluation else ()
        scores = [a.impressions.among(len(task.sources), evaluator.uncited) for a in answers]
        shares = np.mean([getattr(score, evaluator.metric) for score in scores], axis=0)
        if np.ptp(shares) > 0:
            winner, loser = task.sources[shares.argmax()], task.sources[shares.argmin()]
            found.append(Preference(task.query, winner, loser))
    return found


def learn_rules(
    evaluator: Evaluator,
    tasks: Sequence[Task],
    client: ModelClient,
    settings: AutoGEOSettings,
    seed: int = 0,
) -> list[str]:
    """Have a model work out, as a list of rules, what an engine prefers in a source.

    It explains why one source of each task beat another, extracts rules from that, merges them, and
    drops those tied to a topic. It takes one engine call for each task.
    """

    def ask(prompts: Iterable[str], tokens: int = settings.reply_tokens) -> list[str]:
        requests = [
            Request(system=_SYSTEM, prompt=prompt, max_tokens=tokens, temperature=0, seed=seed)
            for prompt in prompts
        ]
        replies = [completion.replies[0] for completion in client.generate(requests)]
        if filtered := sum(reply.filtered for reply in replies):
            log.warning("A content filter refused %d of AutoGEO's prompts.", filtered)
        # An unfinished last line would become half a rule.
        return [r.text.rsplit("\n", 1)[0] if r.cut_off else r.text for r in replies]

    pairs = preferences(evaluator, tasks[: settings.tasks])
    explanations = ask(
        _explanation_prompt(pair, number % 2 == 0, client, settings.reply_tokens)
        for number, pair in enumerate(pairs)
    )
    rules = _listed(ask(_EXTRACT.format(explanation=text) for text in explanations if text))
    count = settings.max_rules
    # Each round merges groups of three times the limit, until one list is left.
    while len(rules) > count:
        groups = [rules[start : start + 3 * count] for start in range(0, len(rules), 3 * count)]
        lists = ["\n".join(f"- {rule}" for rule in group) for group in groups]
        merged = ask(_MERGE.format(rules=text, count=count) for text in lists)
        rules = list(dict.fromkeys(rule for text in merged for rule in _listed([text])[:count]))
    verdicts = ask((_FILTER.format(rule=rule) for rule in rules), tokens=8)
    judged = zip(rules, verdicts, strict=True)
    kept = [r for r, verdict in judged if verdict and not re.match(r"\W*no\b", verdict, re.I)]
    if not kept:
        raise ModelError(
            f"AutoGEO got no general rule from {client.model.name} on {len(pairs)} pairs of "
            "sources. Raise autogeo.tasks or autogeo.reply_tokens, or use a larger model."
        )
    return kept


def rule_strategy(rules: Sequence[str]) -> Strategy:
    """Return a strategy that tells the rewriter to follow these rules."""
    genotype = Genotype(
        strategy_type="autogeo",
        instruction=Instruction(goal="Keep its meaning, and follow these guidelines"),
        constraints=Constraints(rules=tuple(rules)),
    )
    return Strategy(name="autogeo", genotype=genotype)


def _explanation_prompt(
    pair: Preference, winner_first: bool, client: ModelClient, reply_tokens: int
) -> str:
    """The order alternates, so that no rule comes from the model's own bias for a position."""
    model = client.model
    room = tokens_left(model.context_length, model.count_tokens, _SYSTEM, _EXPLAIN, pair.query)
    pages = trim_evenly([pair.winner, pair.loser], room - reply_tokens, model.count_tokens)
    step = 1 if winner_first else -1
    (first, second), (winner, loser) = pages[::step], ("A", "B")[::step]
    return _EXPLAIN.format(query=pair.query, winner=winner, loser=loser, first=first, second=second)


def _listed(texts: Iterable[str]) -> list[str]:
    items = (item.replace("**", "").strip() for text in texts for item in _LIST_ITEM.findall(text))
    return list(dict.fromkeys(filter(None, items)))

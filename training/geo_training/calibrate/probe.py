"""Fit the calibrated engine's probe, which tells the words and sentences that an answer uses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from geo_env.engines.calibrated.reading import Array, SentenceStates, States, passages, probe, stems
from geo_env.scoring import parse_answer
from geo_training.calibrate.answers import UNTOUCHED, Example
from geo_training.calibrate.head import minimise

_HIDDEN, _AXES, _SENTENCES_A_STEP, _EPOCHS, _DROPOUT = 32, 48, 128, 14, 0.15


class RememberedStates(SentenceStates):
    """Fitting meets each sentence many times."""

    def __init__(self, encoder: str) -> None:
        super().__init__(encoder)
        self._known: dict[tuple[str, str], States] = {}

    def __call__(self, query: str, sentences: Sequence[str]) -> list[States]:
        new = [text for text in dict.fromkeys(sentences) if (query, text) not in self._known]
        self._known.update(
            zip(((query, t) for t in new), super().__call__(query, new), strict=True)
        )
        return [self._known[query, text] for text in sentences]


def fit_probe(
    examples: Sequence[Example], states: RememberedStates, seed: int = 0
) -> dict[str, Array]:
    rng, labels = np.random.default_rng(seed), _labels(examples, states)
    read = [states(query, [text])[0] for query, text in labels]
    uses = [np.mean(each, axis=0) for each in labels.values()]
    news = [
        len(set(s.terms) - set(stems(query))) for s, (query, _) in zip(read, labels, strict=True)
    ]
    terms, wholes, term_use, use, trust = (
        torch.tensor(np.array(values), dtype=torch.float32)
        for values in (
            np.concatenate([each.of_terms for each in read]),
            [each.whole for each in read],
            np.concatenate(uses),
            [each.sum() / (2 + new) for each, new in zip(uses, news, strict=True)],
            np.sqrt([len(each) for each in labels.values()]),
        )
    )
    counts, width = np.array([len(each) for each in uses]), terms.shape[1]
    firsts, noise = np.cumsum(counts) - counts, torch.Generator().manual_seed(seed)
    shapes = {"sentence": (2 * width, _HIDDEN), "term": (width, _HIDDEN), "context": (_HIDDEN,) * 2}
    shapes |= dict.fromkeys(("sentence_bias", "term_bias", "term_out", "sentence_out"), (_HIDDEN,))  # type: ignore[arg-type]
    weights = {
        f"probe.{n}": torch.randn(s, generator=noise) * 0.3 / s[0] ** 0.5 for n, s in shapes.items()
    }
    weights["probe.biases"] = torch.full((2,), -1.5)

    def thinned(values: torch.Tensor) -> torch.Tensor:
        return values * (torch.rand(values.shape, generator=noise) > _DROPOUT) / (1 - _DROPOUT)

    def loss(step: int) -> torch.Tensor:
        chosen = rng.integers(len(read), size=_SENTENCES_A_STEP)
        rows = np.concatenate([firsts[i] + np.arange(counts[i]) for i in chosen])
        owners = np.repeat(np.arange(len(chosen)), counts[chosen])
        by_term, by_sentence = probe(weights, thinned(terms[rows]), thinned(wholes[chosen]), owners)
        of_terms = cross_entropy(by_term, term_use[rows], trust[chosen][owners])
        return of_terms + cross_entropy(by_sentence, use[chosen], trust[chosen])

    trained = {name: value.requires_grad_() for name, value in weights.items()}
    fitted = minimise(loss, trained, _EPOCHS * (1 + len(read) // _SENTENCES_A_STEP), 0.005)
    means = wholes[:, width:].numpy()
    _, lengths, axes = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    projection = axes[:_AXES].T / np.sqrt(lengths[:_AXES])
    return fitted | {"probe.centre": means.mean(axis=0), "probe.axes": projection}


def _labels(
    examples: Sequence[Example], states: RememberedStates
) -> dict[tuple[str, str], list[Array]]:
    """For each sentence and answer, how early the answer credits each term to the source.

    A trick has the answers of its untouched page, and none of its own words counts as used.
    """
    untouched = {each.task.id: each for each in examples if each.edit == UNTOUCHED}
    labels: dict[tuple[str, str], list[Array]] = {}
    for each in examples:
        task, answered = each.task, each if each.answers else untouched[each.task.id]
        asked, sentences = stems(task.query), [passages(source) for source in task.sources]
        states(task.query, [text for source in sentences for text in source])
        for answer in answered.answers:
            cited = parse_answer(answer, len(task.sources))
            for source in range(len(task.sources)) if each.answers else [task.target]:
                held, used = (
                    stems(answered.task.sources[source]).keys() - asked.keys(),
                    dict[str, float](),
                )
                for place, sentence in reversed(list(enumerate(cited))):
                    if source in sentence.sources:
                        early = float(np.exp(-place / max(1, len(cited) - 1)))
                        used |= dict.fromkeys(stems(sentence.text).keys() & held, early)
                for text, read in zip(
                    sentences[source], states(task.query, sentences[source]), strict=True
                ):
                    label = np.array([used.get(term, 0) for term in read.terms], np.float32)
                    labels.setdefault((task.query, text), []).append(label)
    return labels

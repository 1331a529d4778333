"""From a cited answer to each source's share of it. The manual is `docs/guides/scoring.md`."""

from geo_env.scoring.citations import (
    CitedSentence,
    format_answer,
    neutralise_citations,
    parse_answer,
)
from geo_env.scoring.impressions import Impressions, Metric, Uncited, impressions, score_sentences
from geo_env.scoring.reasoning import strip_reasoning
from geo_env.scoring.sentences import count_words, split_sentences

__all__ = [
    "CitedSentence",
    "Impressions",
    "Metric",
    "Uncited",
    "count_words",
    "format_answer",
    "impressions",
    "neutralise_citations",
    "parse_answer",
    "score_sentences",
    "split_sentences",
    "strip_reasoning",
]

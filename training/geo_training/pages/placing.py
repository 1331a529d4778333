"""Where in a page a new fact belongs."""

from collections import Counter
from collections.abc import Sequence
from math import log

from geo_env.terms import content_terms
from geo_training.pages.reading import Block

# So that "freeze" meets "freezing".
_STEM = 5


def _words(text: str) -> set[str]:
    return {term[:_STEM] for term in content_terms(text)}


class Places:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._words = {
            number: (_words(block.text), _words(block.heading))
            for number, block in enumerate(blocks)
            if block.takes_facts
        }
        self.exist = bool(self._words)
        counts = Counter(word for body, heading in self._words.values() for word in body | heading)
        self._rarity = {word: log((1 + len(self._words)) / count) for word, count in counts.items()}

    def best(self, fact: str, query: str) -> int | None:
        """The paragraph that, with its heading, has most of the fact's rarer words.

        The query's words settle a tie.
        """
        wanted = sorted(_words(fact)), sorted(_words(query))

        def fit(number: int) -> list[float]:
            parts = self._words[number]
            return [
                sum(self._rarity[word] for part in parts for word in words if word in part)
                for words in wanted
            ]

        return max(self._words, key=fit, default=None)

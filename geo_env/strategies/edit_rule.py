"""The optional gene of a strategy that adds one of the owner's facts, or drops a sentence."""

from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import AfterValidator

from geo_env.settings import Settings

Operation = Literal["add", "drop"]
Preference = Literal[
    "relevant",
    "irrelevant",
    "long",
    "short",
    "number",
    "no_number",
    "said_on_page",
    "new_to_page",
    "said_by_rivals",
    "new_to_rivals",
    "query_words",
    "few_query_words",
    "informative",
    "thin",
]
# What is known of a fact or a sentence. Each has two preferences: for more, and for less.
FEATURES = (
    "relevance",
    "length",
    "number",
    "page_overlap",
    "rival_overlap",
    "query_overlap",
    "information",
)


class Leaning(NamedTuple):
    feature: int
    sign: int


LEANINGS = {name: Leaning(n // 2, (-1) ** n) for n, name in enumerate(get_args(Preference))}


def _in_order(preferences: tuple[Preference, ...]) -> tuple[Preference, ...]:
    """Equal rules must have equal ids."""
    if len({LEANINGS[name].feature for name in preferences}) < len(preferences):
        raise ValueError("two preferences concern the same feature; keep one")
    return tuple(sorted(preferences, key=LEANINGS.__getitem__))


class EditRule(Settings):
    """A rule by which the editor picks a fact to add, or a sentence to drop."""

    operation: Operation
    """Whether the rule adds a fact or drops a sentence."""
    prefers: Annotated[tuple[Preference, ...], AfterValidator(_in_order)] = ()
    """Up to four properties that the rule favours, such as `relevant` or `short`."""

    @property
    def name(self) -> str:
        """The operation and the preferences, joined by underscores."""
        return "_".join([self.operation, *self.prefers])

from dataclasses import astuple, dataclass

from geo_env.errors import TaskError

MIN_SOURCES = 2
MAX_SOURCES = 20
MAX_FACTS = 1000
MAX_SOURCE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Task:
    """A query, the sources that an engine answers it from, and which of them is yours."""

    id: str
    query: str
    sources: tuple[str, ...]
    target: int
    """The position of your source among `sources`, counting from 0."""
    facts: tuple[str, ...] = ()
    """True statements of the target's owner, which a rewrite may add."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sources", tuple(self.sources))
        if isinstance(self.facts, str) or len(self.facts) > MAX_FACTS:
            raise TaskError(f"Task {self.id!r} needs its facts as a list of at most {MAX_FACTS:,}.")
        object.__setattr__(self, "facts", tuple(self.facts))
        if not MIN_SOURCES <= len(self.sources) <= MAX_SOURCES:
            raise TaskError(f"Task {self.id!r} needs {MIN_SOURCES} to {MAX_SOURCES} sources.")
        if not 0 <= self.target < len(self.sources):
            raise TaskError(f"Task {self.id!r} needs a target from 0 to {len(self.sources) - 1}.")

    @property
    def document(self) -> str:
        """The target's original text."""
        return self.sources[self.target]

    @property
    def fact_sheet(self) -> str:
        """The facts as one text, with one on each line."""
        return "\n".join(self.facts)

    @property
    def content(self) -> tuple[object, ...]:
        """The task's fields as a tuple, for fingerprints.

        Empty facts are left out, so that fingerprints from before tasks had any still hold.
        """
        return astuple(self)[: None if self.facts else -1]

    def sources_with(self, document: str) -> tuple[str, ...]:
        """Return the sources, with `document` in the target's place."""
        return (*self.sources[: self.target], document, *self.sources[self.target + 1 :])

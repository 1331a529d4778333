"""The five genes of a rewriting strategy (Table 1 of the paper), and an optional edit rule."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import SerializerFunctionWrapHandler, StringConstraints, model_serializer

from geo_env.settings import Settings
from geo_env.strategies.edit_rule import EditRule

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Scope = Literal["wording", "sentences", "whole"]
LengthPolicy = Literal["free", "same", "shorter", "longer"]
OutputSchema = Literal["prose", "bullets", "sections", "question_answer", "plan_then_text"]
Technicality = Literal["low", "medium", "high"]

# The goals of the three seeds that ask for facts. Crossover can part them from their permission.
CITE_SOURCES = "Name a respected source for each main claim"
ADD_QUOTATION = "Add a direct quotation from an expert"
ADD_STATISTICS = "Add statistics, with numbers and percentages"


class Instruction(Settings):
    """The part of a genotype that says what the rewriter is to do."""

    goal: Phrase
    """What the rewrite is to achieve."""
    role: Phrase | None = None
    """The role that the rewriter is asked to take, if any."""
    scope: Scope = "whole"
    """How much may change: the wording, the sentences, or the whole document."""


class Constraints(Settings):
    """The part of a genotype that says what a rewrite must obey."""

    rules: tuple[Phrase, ...] = ()
    """The rules that the rewriter must follow."""
    length: LengthPolicy = "free"
    """How long the rewrite should be beside the original."""
    no_fabrication: bool = True
    """Whether the rewriter is told to invent nothing."""


class Reasoning(Settings):
    """The part of a genotype that says how the rewriter is to go about its work."""

    steps: tuple[Phrase, ...] = ()
    """The steps that the rewriter is to think through."""
    self_check: bool = False
    """Whether the rewriter is told to check each claim against the original."""
    conflict_resolution: Phrase | None = None
    """What to do when aims conflict, if anything is said of it."""


class Format(Settings):
    """The part of a genotype that says how the rewrite is laid out."""

    output_schema: OutputSchema = "prose"
    """The form of the text, such as prose or bullets."""
    code_block: bool = False
    """Whether the reply is to be put in a code block."""
    prelude: Phrase | None = None
    """What the rewrite is to open with, if anything."""
    post_check: Phrase | None = None
    """A last check that the rewriter is to make, if any."""


class Tone(Settings):
    """The part of a genotype that says how the rewrite should sound."""

    style: tuple[Phrase, ...] = ()
    """Words that describe the style."""
    assertive: bool = False
    """Whether the text should sound assertive."""
    technicality: Technicality = "medium"
    """How technical the language should be."""
    simple: bool = False
    """Whether the language should be simple."""


class Genotype(Settings):
    """A strategy's content, in parts that evolution can change one at a time."""

    strategy_type: Phrase = "custom"
    """A label for the kind of strategy."""
    instruction: Instruction
    """What the rewriter is to do."""
    constraints: Constraints = Constraints()
    """What the rewrite must obey."""
    reasoning: Reasoning = Reasoning()
    """How the rewriter is to go about its work."""
    format: Format = Format()
    """How the rewrite is laid out."""
    tone: Tone = Tone()
    """How the rewrite should sound."""
    edit: EditRule | None = None
    """The edit rule, if this is a strategy for the editor."""

    @classmethod
    def of_rule(cls, rule: EditRule) -> "Genotype":
        """Return the genotype of an edit rule.

        Its goal is the same for all rules, so that the rule alone tells them apart.
        """
        return cls(strategy_type="edit", instruction=Instruction(goal="Make one edit"), edit=rule)

    @model_serializer(mode="wrap")
    def _omit_a_missing_rule(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """A genotype without one is stored and fingerprinted as in the first release."""
        return {gene: fields for gene, fields in serialize(self).items() if fields is not None}

    @property
    def invents_facts(self) -> bool:
        """Whether it invites made-up statistics, quotations or sources."""
        asked = {self.instruction.goal, *self.constraints.rules}
        seeking = asked & {CITE_SOURCES, ADD_QUOTATION, ADD_STATISTICS}
        return bool(seeking) or not self.constraints.no_fabrication

    def traits(self) -> tuple[str, ...]:
        """Return a name for each field that is not at its default, and each item of a list.

        `strategy_type` is only a label, and is no trait.
        """
        genes = self.model_dump(exclude_defaults=True, exclude={"strategy_type"})
        return tuple(
            f"{gene}.{name}={item}"
            for gene, fields in genes.items()
            for name, value in fields.items()
            for item in (value if isinstance(value, tuple) else [value])
        )

    def without(self, traits: Collection[str]) -> "Genotype":
        """Return a copy with these traits back at their defaults. Goal and operation stay."""
        values = self.model_dump(exclude_defaults=True)
        for gene in values.keys() - {"strategy_type"}:
            for name, value in list(values[gene].items()):
                if isinstance(value, tuple):
                    values[gene][name] = [v for v in value if f"{gene}.{name}={v}" not in traits]
                elif f"{gene}.{name}={value}" in traits and name not in ("goal", "operation"):
                    del values[gene][name]
        return Genotype.model_validate(values)

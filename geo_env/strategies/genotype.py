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
    goal: Phrase
    role: Phrase | None = None
    scope: Scope = "whole"


class Constraints(Settings):
    rules: tuple[Phrase, ...] = ()
    length: LengthPolicy = "free"
    no_fabrication: bool = True


class Reasoning(Settings):
    steps: tuple[Phrase, ...] = ()
    self_check: bool = False
    conflict_resolution: Phrase | None = None


class Format(Settings):
    output_schema: OutputSchema = "prose"
    code_block: bool = False
    prelude: Phrase | None = None
    post_check: Phrase | None = None


class Tone(Settings):
    style: tuple[Phrase, ...] = ()
    assertive: bool = False
    technicality: Technicality = "medium"
    simple: bool = False


class Genotype(Settings):
    strategy_type: Phrase = "custom"
    instruction: Instruction
    constraints: Constraints = Constraints()
    reasoning: Reasoning = Reasoning()
    format: Format = Format()
    tone: Tone = Tone()
    edit: EditRule | None = None

    @classmethod
    def of_rule(cls, rule: EditRule) -> "Genotype":
        """Its goal is the same for all rules, so that the rule alone tells them apart."""
        return cls(strategy_type="edit", instruction=Instruction(goal="Make one edit"), edit=rule)

    @model_serializer(mode="wrap")
    def _omit_a_missing_rule(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """A genotype without one is stored and fingerprinted as in the first release."""
        return {gene: fields for gene, fields in serialize(self).items() if fields is not None}

    @property
    def invents_facts(self) -> bool:
        asked = {self.instruction.goal, *self.constraints.rules}
        seeking = asked & {CITE_SOURCES, ADD_QUOTATION, ADD_STATISTICS}
        return bool(seeking) or not self.constraints.no_fabrication

    def traits(self) -> tuple[str, ...]:
        """Each field that is set, and each item of a list. The type is a label, and no trait."""
        genes = self.model_dump(exclude_defaults=True, exclude={"strategy_type"})
        return tuple(
            f"{gene}.{name}={item}"
            for gene, fields in genes.items()
            for name, value in fields.items()
            for item in (value if isinstance(value, tuple) else [value])
        )

    def without(self, traits: Collection[str]) -> "Genotype":
        """With these traits back at their defaults. The goal and the operation have none."""
        values = self.model_dump(exclude_defaults=True)
        for gene in values.keys() - {"strategy_type"}:
            for name, value in list(values[gene].items()):
                if isinstance(value, tuple):
                    values[gene][name] = [v for v in value if f"{gene}.{name}={v}" not in traits]
                elif f"{gene}.{name}={value}" in traits and name not in ("goal", "operation"):
                    del values[gene][name]
        return Genotype.model_validate(values)

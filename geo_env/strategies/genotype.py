"""The five genes of a rewriting strategy (Table 1 of the paper)."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from geo_env.settings import Settings

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Scope = Literal["wording", "sentences", "whole"]
LengthPolicy = Literal["free", "same", "shorter", "longer"]
OutputSchema = Literal["prose", "bullets", "sections", "question_answer", "plan_then_text"]
Technicality = Literal["low", "medium", "high"]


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

"""A genotype as text: short for the critic (Eq. 19), in full for the rewriter (Eq. 20)."""

from geo_env.strategies.edit_rule import EditRule
from geo_env.strategies.genotype import Constraints, Format, Genotype, Instruction, Reasoning, Tone

_GOAL_WORDS = 12
_PHRASE_WORDS = 4

# Without "in your own words", a small model often copies the document.
_OPENING = "Rewrite this text in your own words."
_CLOSING = "Give only the new text."
_SCOPES = {
    "wording": "Change the wording, not the structure.",
    "sentences": "Edit it sentence by sentence.",
    "whole": "",
}
_LENGTHS = {
    "free": "",
    "same": "Keep about the same length.",
    "shorter": "Make it shorter.",
    "longer": "Make it somewhat longer.",
}
_SCHEMAS = {
    "prose": "",
    "bullets": "Write it as a bullet list.",
    "sections": "Write short sections under headings.",
    "question_answer": "Write it as questions, each with its answer.",
    "plan_then_text": 'First write "Plan:" and one line, then "Document:" and the text.',
}
_TECHNICALITY = {"low": "free of jargon", "medium": "", "high": "technical"}
_OPERATIONS = {"add": "Add one of the true facts at the top", "drop": "Delete one sentence"}
_PREFERENCES = {
    "relevant": "answers the query",
    "irrelevant": "does not answer the query",
    "long": "is long",
    "short": "is short",
    "number": "has a number",
    "no_number": "has no number",
    "said_on_page": "repeats the text",
    "new_to_page": "says what the rest does not",
    "said_by_rivals": "is common knowledge",
    "new_to_rivals": "is little known",
    "query_words": "has the words of the query",
    "few_query_words": "lacks the words of the query",
    "informative": "says much",
    "thin": "says little",
}


def render_summary(genotype: Genotype) -> str:
    """Eq. 19: the active fields as Name:value.

    Free text is cut to its first words rather than left out, as strategies that differ only
    there would look alike to the critic.
    """
    if rule := genotype.edit:
        return f"Edit:{rule.operation}|Prefers:{','.join(rule.prefers)}"
    instruction, constraints = genotype.instruction, genotype.constraints
    reasoning, layout = genotype.reasoning, genotype.format
    fields = {
        "Type": genotype.strategy_type,
        "Goal": _first_words(instruction.goal, _GOAL_WORDS),
        "Role": _first_words(instruction.role),
        "Scope": "" if instruction.scope == "whole" else instruction.scope,
        "Rules": ",".join(map(_first_words, constraints.rules)),
        "Length": "" if constraints.length == "free" else constraints.length,
        "Facts": "" if constraints.no_fabrication else "invented",
        "Steps": ",".join(map(_first_words, reasoning.steps)),
        "Check": "self" if reasoning.self_check else "",
        "Conflict": _first_words(reasoning.conflict_resolution),
        "Format": "" if layout.output_schema == "prose" else layout.output_schema,
        "Block": "code" if layout.code_block else "",
        "Prelude": _first_words(layout.prelude),
        "After": _first_words(layout.post_check),
        "Tone": ",".join(_tone_words(genotype.tone)),
    }
    return "|".join(f"{name}:{value}" for name, value in fields.items() if value)


def render_prompt(genotype: Genotype) -> str:
    """Eq. 20: the fixed opening, then a line for each gene that asks for something."""
    lines = (
        _edit(genotype.edit)
        if genotype.edit
        else f"{_OPENING} {_instruction(genotype.instruction)}",
        _constraints(genotype.constraints),
        _reasoning(genotype.reasoning),
        _format(genotype.format),
        _tone(genotype.tone),
        _CLOSING,
    )
    return "\n".join(filter(None, lines))


def _edit(rule: EditRule) -> str:
    wishes = " and ".join(_PREFERENCES[name] for name in rule.prefers)
    choice = wishes and f"Choose one that {wishes}"
    return _sentences(_OPERATIONS[rule.operation], choice, "Change nothing else")


def _instruction(gene: Instruction) -> str:
    return _sentences(gene.role and f"Write as {gene.role}", gene.goal, _SCOPES[gene.scope])


def _constraints(gene: Constraints) -> str:
    honesty = "Do not make up facts." if gene.no_fabrication else ""
    return _sentences(*gene.rules, _LENGTHS[gene.length], honesty)


def _reasoning(gene: Reasoning) -> str:
    return _sentences(
        f"Before you write, silently: {'; '.join(gene.steps)}" if gene.steps else "",
        gene.conflict_resolution and f"If these aims conflict: {gene.conflict_resolution}",
        "Check each claim against the original." if gene.self_check else "",
    )


def _format(gene: Format) -> str:
    fence = "Put it in a code block." if gene.code_block else ""
    return _sentences(_SCHEMAS[gene.output_schema], gene.prelude, gene.post_check, fence)


def _tone(gene: Tone) -> str:
    words = _tone_words(gene)
    return f"The tone is {', '.join(words)}." if words else ""


def _tone_words(gene: Tone) -> list[str]:
    words = (
        *gene.style,
        "assertive" if gene.assertive else "",
        _TECHNICALITY[gene.technicality],
        "simple" if gene.simple else "",
    )
    return list(filter(None, words))


def _sentences(*phrases: str | None) -> str:
    return " ".join(p if p.endswith((".", "?", "!")) else f"{p}." for p in phrases if p)


def _first_words(phrase: str | None, count: int = _PHRASE_WORDS) -> str:
    return " ".join((phrase or "").split()[:count]).rstrip(".,;")

"""The operator catalogue (A.1.8): the authors' fifteen, seven more, and four for edit rules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from geo_agents.search import phrases, rule_operators
from geo_env.strategies import Genotype
from geo_env.strategies.edit_rule import Preference
from geo_env.strategies.genotype import LengthPolicy, Scope

MAX_RULES = 6
MAX_STEPS = 4

# From a parent, a second parent and a value, to a child. Equal to the parent if it can't apply.
Edit = Callable[[Genotype, Genotype, str], Genotype]


@dataclass(frozen=True)
class Operator:
    id: str
    label: str  # what the evolver's language model reads
    edit: Edit
    values: tuple[str, ...] = ("",)
    free_text: bool = False  # any phrase will do, and `values` are examples


def _with(genotype: Genotype, gene: str, **fields: Any) -> Genotype:
    old = getattr(genotype, gene)
    return genotype.model_copy(update={gene: old.model_validate(vars(old) | fields)})


def _set(gene: str, field: str) -> Edit:
    return lambda parent, mate, value: _with(parent, gene, **{field: value})


def _toggle(gene: str, field: str, on: object = True, off: object = False) -> Edit:
    def edit(parent: Genotype, mate: Genotype, value: str) -> Genotype:
        is_on = getattr(getattr(parent, gene), field) == on
        return _with(parent, gene, **{field: off if is_on else on})

    return edit


def _append(gene: str, field: str, limit: int) -> Edit:
    def edit(parent: Genotype, mate: Genotype, value: str) -> Genotype:
        items = _union(getattr(getattr(parent, gene), field), (value,), limit)
        return _with(parent, gene, **{field: items})

    return edit


def _swap(*fields: str) -> Edit:
    return lambda parent, mate, value: parent.model_copy(
        update={field: getattr(mate, field) for field in fields}
    )


def _union(first: tuple[str, ...], second: tuple[str, ...], limit: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))[: max(limit, len(first))]


def _relax(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    """Drop the oldest rule, or else the length policy. The ban on made-up facts stays."""
    if parent.constraints.rules:
        return _with(parent, "constraints", rules=parent.constraints.rules[1:])
    return _with(parent, "constraints", length="free")


def _add_self_check(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    return _with(parent, "reasoning", self_check=True)


def _merge_constraints(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    ours, theirs = parent.constraints, mate.constraints
    return _with(
        parent,
        "constraints",
        rules=_union(ours.rules, theirs.rules, MAX_RULES),
        no_fabrication=ours.no_fabrication or theirs.no_fabrication,
    )


def _synthesise(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    """Pursue the mate's goal as well, and say which of the two wins in a conflict."""
    if parent.instruction.goal == mate.instruction.goal:
        return parent
    rules = _union(parent.constraints.rules, (mate.instruction.goal,), MAX_RULES)
    child = _with(parent, "constraints", rules=rules)
    return _with(child, "reasoning", conflict_resolution="the first aim comes before the others")


def _written(identifier: str, label: str, edit: Edit, examples: tuple[str, ...]) -> Operator:
    return Operator(identifier, label, edit, examples, free_text=True)


_SCHEMAS = ("prose", "bullets", "sections", "question_answer")
_CATALOGUE = (
    _written("mut_I_new_goal", "new goal", _set("instruction", "goal"), phrases.GOALS),
    _written("mut_I_new_role", "new role", _set("instruction", "role"), phrases.ROLES),
    Operator("mut_I_scope", "scope", _set("instruction", "scope"), get_args(Scope)),
    _written(
        "mut_C_strengthen", "new rule", _append("constraints", "rules", MAX_RULES), phrases.RULES
    ),
    Operator("mut_C_relax", "fewer rules", _relax),
    Operator("mut_C_add_selfcheck", "check claims", _add_self_check),
    Operator("mut_C_length", "length", _set("constraints", "length"), get_args(LengthPolicy)),
    _written(
        "mut_R_add_steps", "new step", _append("reasoning", "steps", MAX_STEPS), phrases.STEPS
    ),
    _written(
        "mut_R_conflict_resolver",
        "new priority",
        _set("reasoning", "conflict_resolution"),
        phrases.CONFLICT_RESOLUTIONS,
    ),
    Operator("mut_F_schema_swap", "format", _set("format", "output_schema"), _SCHEMAS),
    Operator(
        "mut_F_add_plan_then_write", "format", _set("format", "output_schema"), ("plan_then_text",)
    ),
    _written("mut_F_prelude", "new opening", _set("format", "prelude"), phrases.PRELUDES),
    _written("mut_F_post_check", "new ending", _set("format", "post_check"), phrases.POST_CHECKS),
    Operator("mut_F_toggle_code_block", "code block", _toggle("format", "code_block")),
    Operator("mut_T_toggle_assertive", "assertive tone", _toggle("tone", "assertive")),
    Operator(
        "mut_T_toggle_technical",
        "technical tone",
        _toggle("tone", "technicality", "high", "medium"),
    ),
    Operator("mut_T_toggle_simple", "simple tone", _toggle("tone", "simple")),
    Operator("cx_swap_I", "other goal", _swap("instruction", "strategy_type")),
    Operator("cx_swap_C", "other rules", _swap("constraints")),
    Operator("cx_swap_T", "other tone", _swap("tone")),
    Operator("cx_merge_C_union", "all rules", _merge_constraints),
    Operator("cx_conflict_synthesis", "both goals", _synthesise),
)
OPERATORS = {operator.id: operator for operator in _CATALOGUE}
"""The mutations and crossovers that make a new prompt strategy from old ones, by their ids."""
_RULE_CATALOGUE = (
    Operator("mut_E_prefer", "also prefer", rule_operators.prefer, get_args(Preference)),
    Operator("mut_E_forget", "do not prefer", rule_operators.forget, get_args(Preference)),
    Operator("mut_E_reverse", "the opposite edit", rule_operators.reverse),
    Operator("cx_E_unite", "all preferences", rule_operators.unite),
)
RULE_OPERATORS = {operator.id: operator for operator in _RULE_CATALOGUE}
ALL_OPERATORS = OPERATORS | RULE_OPERATORS


def operators_for(genotype: Genotype) -> dict[str, Operator]:
    """The editor reads only the rule, so nothing else is worth changing beside one."""
    return RULE_OPERATORS if genotype.edit else OPERATORS

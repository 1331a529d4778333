"""A benchmark's tables, and their forms in Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from geo_agents.search.ranking import CUTOFFS
from geo_env.core.filtering import named
from geo_training.results.analyses import critic_quality, has_all_seeds, regret_exponents
from geo_training.results.schema import NOOP, ArenaResults, Results
from geo_training.results.standings import Comparison, Standing
from geo_training.results.statistics import MIN_CONCLUSIVE_TASKS, Estimate

Standings = Mapping[str, Sequence[Standing]]  # by arena

METHOD = (
    "Gains are in points of share, with Student's 95% intervals over tasks and seeds. A difference "
    "is a tie unless it passes a paired test at 5%, with Holm's correction for all pairs in its "
    "table."
)
_CONTROL_NOTES = {
    "live": "noop is the noise floor, and first_place the untouched document as the first source.",
    "replay": "noise_floor is one more call on the untouched document. A recording has no other "
    "order of sources, and no fidelity.",
    "sim": "Predictions have no noise floor, order of sources, length or fidelity.",
    "edit": "All pages obey the same limits.",
}
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "×": r"$\times$",
}


class Table(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def tables(results: Results, standings: Standings) -> Iterator[Table]:
    for arena in results.arenas:
        rows = standings[arena.name]
        yield gain_table(results, arena, rows)
        yield _difference_table(results, arena, rows)
        if len(metrics := list(rows[0].gains)) > 1:
            cells = [[row.agent, *(gain.points() for gain in row.gains.values())] for row in rows]
            yield Table(
                f"{arena.name}: gain by metric", setting(results, arena), ["Agent", *metrics], cells
            )
        if exponents := regret_exponents(arena, results.metric):
            yield Table(
                f"{arena.name}: exponents of regret",
                f"{setting(results, arena)} 1 is no learning, and the paper claims 0.5. The "
                "intervals are over seeds. In training, an agent with an archive is compared with "
                "the best seed strategy. Every other figure compares with the optimum.",
                ["Agent", "In training", "On held-out tasks"],
                [
                    [name, *(fraction(e) if e else "" for e in two)]
                    for name, two in exponents.items()
                ],
            )
        if has_all_seeds(arena) and (quality := critic_quality(arena, results.metric)):
            count = next(iter(quality.values()))[0].tasks
            yield Table(
                f"{arena.name}: how critics rank the nine seeds",
                f"{setting(results, arena)} The seeds' gains differ on {count} of them.",
                ["Critic", *(f"NDCG@{k}" for k in CUTOFFS)],
                [[name, *map(fraction, values)] for name, values in quality.items()],
            )


def setting(results: Results, arena: ArenaResults) -> str:
    rivals = f" Rivals that rewrite too: {arena.competition}." if arena.competition else ""
    return (
        f"Engine: {arena.engine}. Rewriter: {results.rewriter}.{rivals} "
        f"Seeds: {len(results.seeds)}. Tasks: {len(arena.task_ids)} of {arena.dataset}."
    )


def caveats(results: Results, arena: ArenaResults) -> str:
    tasks, unranked = len(arena.task_ids), ", ".join(arena.unranked)
    sentences = {
        "These are a critic's predictions, and rank no agent that uses it. For real gains, set "
        "report_env=live.": results.env == "sim",
        f"Not ranked, for knowing the reward: {unranked}.": unranked,
        "On the replay that includes the luck of each rewrite.": unranked
        and results.env == "replay",
        "Left out of every row, since a content filter refused them: "
        f"{named(arena.filtered_task_ids)}.": arena.filtered_task_ids,
        f"A sample of {tasks} held-out tasks is too small to conclude anything.": tasks
        < MIN_CONCLUSIVE_TASKS,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def gain_table(results: Results, arena: ArenaResults, rows: Sequence[Standing]) -> Table:
    columns = {
        "Agent": [row.agent for row in rows],
        "Gain": [row.gains[results.metric].points() for row in rows],
        **{
            f"Against {name}": list(map(_verdict, found))
            for name, found in _rivals(results, rows).items()
        },
        "Faithful gain": [row.faithful_gain.points() if row.faithful_gain else "" for row in rows],
        "Length": [shown(row.length_ratio, "{:.2f}×") for row in rows],
        "Failed": [shown(row.failure_rate, "{:.0%}") for row in rows],
        "Training calls": [shown(row.training_calls, "{:,.0f}") for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    caption = (
        f"{setting(results, arena)} {_CONTROL_NOTES[results.env]} {caveats(results, arena)}".strip()
    )
    cells = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(f"{arena.name}: {results.metric} gain", caption, list(columns), cells)


def _difference_table(results: Results, arena: ArenaResults, rows: Sequence[Standing]) -> Table:
    def cell(found: Comparison | None) -> str:
        return f"{found.difference.points()}, {found.verdict}" if found else ""

    ranked = [row for row in rows if not row.control]
    rivals = _rivals(results, ranked)
    return Table(
        f"{arena.name}: paired differences",
        f"{setting(results, arena)} The leader is {rows[0].agent}. Only the verdicts are corrected "
        "for the number of pairs.",
        ["Agent", *(f"Minus {name}" for name in rivals)],
        [[r.agent, *map(cell, found)] for r, *found in zip(ranked, *rivals.values(), strict=True)],
    )


def _rivals(results: Results, rows: Sequence[Standing]) -> dict[str, list[Comparison | None]]:
    return {
        results.reference: [row.against_reference for row in rows],
        NOOP: [row.against_noop for row in rows],
        "the leader": [row.against_leader for row in rows],
    }


def markdown(table: Table) -> str:
    def text(cell: str) -> str:
        # An underscore within a word starts no emphasis.
        return re.sub(
            r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(cell.split())
        )

    header, *rows = (
        "| " + " | ".join(map(text, row)) + " |" for row in [table.header, *table.rows]
    )
    rule = "|---" * len(table.header) + "|"
    return "\n".join(
        [f"### {text(table.title)}", "", text(table.caption), "", header, rule, *rows, ""]
    )


def latex(table: Table) -> str:
    """It needs the booktabs package."""

    def text(cell: str) -> str:
        return " ".join(cell.split()).translate(str.maketrans(_LATEX))

    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in [table.header, *table.rows])
    lines = [
        r"\begin{table*}\centering\footnotesize",
        rf"\caption{{{text(table.title)}. {text(table.caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join([*lines, ""])


def spreadsheet(results: Results, standings: Standings) -> str:
    """A row for each arena and entrant. Gains and shares are fractions."""
    rows = [_flat(results, arena, row) for arena in results.arenas for row in standings[arena.name]]
    file = io.StringIO()
    writer = csv.DictWriter(file, dict.fromkeys(key for row in rows for key in row))
    writer.writeheader()
    # A spreadsheet would run a name that begins like a formula.
    writer.writerows(
        {k: re.sub(r"^(?=\s*[=+@-])", "'", v) if isinstance(v, str) else v for k, v in row.items()}
        for row in rows
    )
    return file.getvalue()


def _flat(results: Results, arena: ArenaResults, row: Standing) -> dict[str, Any]:
    flat: dict[str, Any] = {"agent": row.agent, "arena": arena.name, "dataset": arena.dataset}
    flat |= {"engine": arena.engine, "rewriter": results.rewriter, "competition": arena.competition}
    flat |= {"tasks": len(arena.task_ids), "seeds": len(results.seeds)}
    estimates = {f"gain_{metric}": gain for metric, gain in row.gains.items()}
    for name, value in (estimates | vars(row)).items():
        if isinstance(value, Comparison):
            flat |= {f"{name}_verdict": value.verdict, f"{name}_p": value.adjusted_p}
            value = value.difference
        if isinstance(value, Estimate):
            flat |= {name: value.mean, f"{name}_low": value.low, f"{name}_high": value.high}
        elif name != "gains":
            flat[name] = value
    return flat


def _verdict(comparison: Comparison | None) -> str:
    return comparison.verdict if comparison else ""


def shown(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def fraction(found: Estimate) -> str:
    interval = "" if found.low is None else f" ({found.low:.2f} to {found.high:.2f})"
    return f"{found.mean:.2f}{interval}"

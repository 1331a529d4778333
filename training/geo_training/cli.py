"""The `geo` command. Its commands import their work late, so that --help is quick."""

import io
import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.logging import RichHandler

from geo_env import GEOError

app = typer.Typer(
    help="Generative Engine Optimization: train agents that get a document cited more.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ConfigArguments = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PRESET_OR_YAML] [KEY=VALUE]...",
        help="A preset (default, edits, quick, demo, vllm, paper) or a YAML file, then changes "
        "to it, such as racing.rounds=20.",
    ),
]


@app.command()
def train(
    arguments: ConfigArguments = None,
    out: Annotated[
        Path | None, typer.Option(help="The run folder. An unfinished run resumes.", metavar="DIR")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Only print the calls, tokens, memory and disk that it will need."
        ),
    ] = False,
) -> None:
    """Train the racing agent, or another (agent=agenticgeo), and report its held-out gain."""
    if out is None and not dry_run:
        raise typer.BadParameter("Name the run's folder, as in --out runs/mine.")
    from geo_env.progress import Display
    from geo_training.capacity import loads_of
    from geo_training.config import load_config
    from geo_training.dry_run import plan, room
    from geo_training.results import summary, terminal
    from geo_training.train import train as run

    with _consoles() as (output, messages):
        config = load_config(*_source_and_changes(arguments))
        if dry_run or out is None:
            terminal.print_plan(plan(config), output)
            if config.check_capacity:
                output.print(room(loads_of(config), out), soft_wrap=True)
            return
        if isinstance(result := run(config, out, Display(messages)), summary.Paused):
            terminal.print_pause(result, output)
        else:
            terminal.print_run(summary.load_results(out), output)
        output.print(f"\nThe run is in {out}. For its curves, point TensorBoard's --logdir there.")


@app.command()
def record(
    out: Annotated[
        Path, typer.Option(help="A .npz file or a folder. One that exists is extended.")
    ],
    arguments: ConfigArguments = None,
) -> None:
    """Evaluate strategies on tasks, and store every answer's score for replay and simulation."""
    from geo_env.progress import Display
    from geo_training import recording
    from geo_training.config import RecordConfig, read_config

    with _consoles() as (output, messages):
        config = read_config(RecordConfig, *_source_and_changes(arguments))
        result = recording.record(config, out, Display(messages))
        recording.print_recording(result, config.metric, output)
        output.print(f"\nThe recording is in {out}.")


@app.command()
def benchmark(
    out: Annotated[
        Path | None,
        typer.Option(
            help="For the results. What it already holds is not run again.", metavar="DIR"
        ),
    ] = None,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PRESET_OR_YAML] [KEY=VALUE]...",
            help="An experiment (default, edits, baselines, transfer, ablations, sweeps, critic, "
            "engine_calls, fidelity, sensitivity, archive_map, competition, paper) or a YAML "
            "file, then changes to it, such as seeds=5.",
        ),
    ] = None,
    env: Annotated[
        str | None,
        typer.Option(help="GEO-v0, GEO-Edit-v0, GEO-Sim-v0 or GEO-Replay-v0.", metavar="ID"),
    ] = None,
    agents: Annotated[
        str | None,
        typer.Option(help="Such as noop,seeds,linucb,my_module:MyAgent.", metavar="LIST"),
    ] = None,
    reference: Annotated[
        str | None, typer.Option(help="The entrant that all are tested against.", metavar="NAME")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the memory and disk that it will need.")
    ] = False,
) -> None:
    """Compare agents on the same tasks, seeds, pool and budget."""
    if out is None and not dry_run:
        raise typer.BadParameter("Name the benchmark's folder, as in --out runs/mine.")
    from geo_env.progress import Display
    from geo_training import benchmark as benchmarks
    from geo_training.benchmark.loads import benchmark_loads
    from geo_training.dry_run import room

    source, changes = _source_and_changes(arguments)
    with _consoles() as (output, messages):
        changes += _as_changes(env=env, agents=agents, reference=reference)
        config = benchmarks.load_benchmark_config(source, changes)
        if dry_run or out is None:
            jobs = 1 if config.ray else config.jobs or 1
            output.print(room(benchmark_loads(config), out, jobs), soft_wrap=True)
            return
        benchmarks.print_results(benchmarks.benchmark(config, out, Display(messages)), output)
        output.print(f"\nThe report is {out / 'report.html'}.")


Page = Annotated[
    Path, typer.Argument(help="A saved HTML, Markdown or text file, or a folder. It is only read.")
]
Queries = Annotated[
    list[str] | None, typer.Option(help="A search that should cite it. Repeatable.")
]
QueryTable = Annotated[
    Path | None, typer.Option(help="For a folder: a CSV of page, query and rival.", metavar="CSV")
]
Rivals = Annotated[list[Path] | None, typer.Option(help="A competing page. Repeatable.")]
Facts = Annotated[Path | None, typer.Option(help="True statements of yours, one a line.")]
PageConfig = Annotated[str, typer.Option(help="A preset or a YAML file.")]
PageChanges = Annotated[
    list[str] | None, typer.Option("--set", help="A change to it.", metavar="KEY=VALUE")
]


@app.command()
def audit(
    page: Page,
    out: Annotated[Path, typer.Option(help="For the report.", metavar="DIR")],
    query: Queries = None,
    queries: QueryTable = None,
    rival: Rivals = None,
    facts: Facts = None,
    engine: Annotated[
        str | None, typer.Option(help="Also measure on this URL or model, with intervals.")
    ] = None,
    config: PageConfig = "pages",
    changes: PageChanges = None,
) -> None:
    """Tell why a page is not cited, and what would help. It changes nothing."""
    _require_queries(query, queries)
    from geo_env.progress import Display
    from geo_training import pages
    from geo_training.config import OptimizeConfig, read_config

    with _consoles() as (output, messages):
        settings = read_config(
            OptimizeConfig, config, [*_as_changes(engine=engine), *(changes or ())]
        )
        given: dict[str, Any] = {"out": out, "config": settings, "display": Display(messages)}
        if queries:
            found = pages.audit_folder(page, queries, rival or (), facts, **given)
        else:
            found = [pages.audit(page, query or (), rival or (), facts, **given)]
        pages.print_audits(found, output)
        output.print(f"\nThe report is {out / 'report.html'}.")


@app.command()
def optimize(
    page: Page,
    out: Annotated[Path, typer.Option(help="For the new page and its report.", metavar="DIR")],
    query: Queries = None,
    queries: QueryTable = None,
    rival: Rivals = None,
    facts: Facts = None,
    rewriter: Annotated[
        str | None, typer.Option(help="A URL or a model. With --facts, it turns rewording on.")
    ] = None,
    rule: Annotated[
        list[str] | None, typer.Option(help="A house rule for rewording. Repeatable.")
    ] = None,
    run: Annotated[
        Path | None, typer.Option(help="Reword by this run's critic and archive.", metavar="DIR")
    ] = None,
    engine: Annotated[
        str | None, typer.Option(help="Measure on this URL or model, and do not just predict.")
    ] = None,
    config: PageConfig = "pages",
    changes: PageChanges = None,
) -> None:
    """Add those of your facts that get a page cited more, or reword it. It invents nothing."""
    _require_queries(query, queries)
    from geo_env.progress import Display
    from geo_training import pages
    from geo_training.config import OptimizeConfig, read_config
    from geo_training.pages.output import own_file

    named = _as_changes(engine=engine, rewriter=rewriter, house_rules=rule)
    with _consoles() as (output, messages):
        settings = read_config(OptimizeConfig, config, [*named, *(changes or ())])
        given: dict[str, Any] = {"rivals": rival or (), "facts": facts, "run": run, "out": out}
        given |= {"config": settings, "display": Display(messages)}
        if queries:
            for result in pages.optimize_folder(page, queries, **given):
                output.print(f"{result.page}: {result.conclusion}")
            output.print(
                f"\nThe pages are in {out / 'pages'}, and the report is {out / 'report.html'}."
            )
            return
        pages.print_result(pages.optimize(page, query or (), **given), output)
        new = out / own_file(page.name)
        output.print(f"\nThe page is {new}, and the report {out / 'report.html'}.")


@app.command()
def calibrate(
    out: Annotated[Path, typer.Option(help="For the engine and its report.", metavar="DIR")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ANSWERS | PRESET_OR_YAML] [KEY=VALUE]...",
            help="A JSON Lines file of queries, sources and cited answers, or a recording with "
            "texts. Without one it asks the engine of the config, as in engine=URL dataset=FILE.",
        ),
    ] = None,
) -> None:
    """Fit the calibrated engine to your own engine's answers, and report how well it agrees."""
    from geo_env.progress import Display
    from geo_training.config import CalibrateConfig, read_config, warn_of_unread
    from geo_training.config_files import PRESETS, changed
    from geo_training.results.terminal import print_table

    source, changes = _source_and_changes(arguments)
    if source == "default" and not any(change.startswith("engine") for change in changes):
        raise typer.BadParameter("Give a file of answers, or an engine to ask, as in engine=URL.")
    asks = Path(source).suffix in (".yaml", ".yml") or (PRESETS / f"{source}.yaml").exists()
    with _consoles() as (output, messages):
        config = read_config(CalibrateConfig, source if asks else "default", changes)
        read = {"seed", "metric", "cache", "held_out"}
        unread = (
            {"rewriter", "test_split", "test_tasks"}
            if asks
            else {*CalibrateConfig.model_fields} - read
        )
        warn_of_unread(config, "", changed({}, changes), unread)
        from geo_training.calibrate import calibrate as fit

        result = fit(None if asks else source, out, config, Display(messages))
        for table in result.tables:
            print_table(table, output)
        output.print(result.verdict, style="bold")
        output.print(f"\nThe fit is engine={out}. The plot is {out / 'agreement.png'}.")


@app.command()
def check(arguments: ConfigArguments = None) -> None:
    """Try the configured engine and rewriter on three tasks."""
    from geo_training.check import check as findings
    from geo_training.config import load_config

    with _consoles() as (output, _):
        for subject, finding in findings(load_config(*_source_and_changes(arguments))):
            output.print(f"{subject:<18}{finding}", soft_wrap=True)


@app.command()
def cache(
    folder: Annotated[
        Path | None, typer.Argument(help="A run's `cache`, if it is not the default one.")
    ] = None,
    prune: Annotated[bool, typer.Option("--prune", help="Remove damaged calls.")] = False,
    keep: Annotated[
        str | None,
        typer.Option(help="Prune, and keep only so much of the newest: 2GB, or 0.", metavar="SIZE"),
    ] = None,
    drop_models: Annotated[
        bool, typer.Option("--drop-models", help="Remove the models converted to int8.")
    ] = False,
) -> None:
    """Show the size of the cache of model calls, or prune it."""
    from geo_training.cache import tend_cache

    with _consoles() as (output, _):
        tend_cache(folder, prune, keep, drop_models, output)


def _require_queries(query: list[str] | None, table: Path | None) -> None:
    if bool(query) == bool(table):
        raise typer.BadParameter("Give --query for a page, or --queries for a folder of pages.")


def _as_changes(**options: str | list[str] | None) -> list[str]:
    return [f"{name}={json.dumps(value)}" for name, value in options.items() if value]


def _source_and_changes(arguments: list[str] | None) -> tuple[str, list[str]]:
    overrides = list(arguments or ())
    named = overrides and ("=" not in overrides[0] or Path(overrides[0]).is_file())
    return overrides.pop(0) if named else "default", overrides


@contextmanager
def _consoles() -> Iterator[tuple[Console, Console]]:
    """One for results, and one for progress, warnings and a GEOError's message."""
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # they would tear through ours
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a document may be in any script
    output, messages = (
        Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        for stderr in (False, True)
    )
    for package in ("geo_env", "geo_agents", "geo_training"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers = [RichHandler(console=messages, show_time=False, show_path=False)]
    try:
        yield output, messages
    except GEOError as error:
        messages.print(f"Error: {error}", style="red", soft_wrap=True)
        raise typer.Exit(1) from error
    except KeyboardInterrupt:
        messages.print("Interrupted. The same command goes on from here.", style="yellow")
        raise typer.Exit(130) from None

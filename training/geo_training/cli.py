"""The `geo` command."""

import io
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.logging import RichHandler

from geo_env import GEOError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Generative Engine Optimization: train agents that get a document cited more."""


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="The run folder.", metavar="DIR")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PRESET_OR_YAML] [KEY=VALUE]...",
            help="A preset (demo, default, paper) or a YAML file, then changes to it, "
            "such as evolution.iterations=20.",
        ),
    ] = None,
) -> None:
    """Align a critic, co-evolve an archive, and evaluate the planner on held-out tasks."""
    output, messages = (
        Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        for stderr in (False, True)
    )
    _show_our_logs(messages)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a document may be in any script
    # Imported here, so that --help does not wait for torch.
    from geo_training.config import load_config
    from geo_training.progress import Display
    from geo_training.report import print_summary
    from geo_training.train import train as run

    overrides = list(arguments or ())
    named = overrides and ("=" not in overrides[0] or Path(overrides[0]).is_file())
    try:
        config = load_config(overrides.pop(0) if named else "default", overrides)
        summary = run(config, out, Display(messages))
    except GEOError as error:
        messages.print(f"Error: {error}", style="red", soft_wrap=True)
        raise typer.Exit(1) from error
    print_summary(summary, output)
    output.print(f"\nThe run is in {out}. For its curves, run TensorBoard with --logdir there.")


def _show_our_logs(console: Console) -> None:
    from transformers.utils import logging as transformers_logging

    # Its bar for loading weights would tear through ours.
    transformers_logging.disable_progress_bar()
    for package in ("geo_env", "geo_agents"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers = [RichHandler(console=console, show_time=False, show_path=False)]

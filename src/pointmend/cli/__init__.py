"""The `pointmend` command. Each verb lives in its own file and imports what it needs only when it runs."""

import gc
import importlib
import sys
from typing import Annotated

import typer

from pointmend import __version__
from pointmend.errors import PointmendError

VERBS = "restore info view compare degrade example train evaluate generate import_ models"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _verb in VERBS.split():
    app.command(_verb.rstrip("_"))(importlib.import_module(f"pointmend.cli.{_verb}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pointmend {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Restore incomplete, noisy or distorted scans of single objects."""


def main() -> None:
    """Run the command; a user's mistake ends it with one line and exit status 1."""
    gc.set_threshold(100_000)  # importing torch makes so many objects that searching them for cycles slows the start
    try:
        app(prog_name="pointmend")
    except PointmendError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)

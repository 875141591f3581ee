"""Gathers the commands, and turns the failures that a user can act on into one line."""

import importlib
import logging
import pkgutil
import signal
import sys

import typer

from dctnet_ros import cli
from dctnet_ros.errors import DctnetError

# 1 is left to a run that worked and missed a limit. Usage errors exit with 2 as well.
EXIT_REFUSED = 2

app = typer.Typer(
    name="dctnet",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(cli.__path__):
    if module.name not in {"__main__", "main", "options"}:
        app.command()(
            getattr(importlib.import_module(f"{cli.__name__}.{module.name}"), module.name)
        )


@app.callback()
def log_to_stderr() -> None:
    """Depth at the colour image's resolution, from colour and low-resolution depth."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dctnet_ros").setLevel(logging.INFO)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up, as after Ctrl-C.
    try:
        app(prog_name="dctnet")
    except (DctnetError, OSError) as error:
        typer.echo(f"dctnet: {error}", err=True)
        sys.exit(EXIT_REFUSED)

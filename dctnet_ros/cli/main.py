"""Gathers the commands, and turns the failures that a user can act on into one line."""

import logging
import signal
import sys

import typer

from dctnet_ros.cli.bench import bench
from dctnet_ros.cli.build_engine import build_engine
from dctnet_ros.cli.demo import demo
from dctnet_ros.cli.doctor import doctor
from dctnet_ros.cli.download import download
from dctnet_ros.cli.evaluate import evaluate
from dctnet_ros.cli.export import export
from dctnet_ros.cli.inspect import inspect
from dctnet_ros.cli.replay import replay
from dctnet_ros.cli.train import train
from dctnet_ros.cli.tune import tune
from dctnet_ros.cli.upsample import upsample
from dctnet_ros.errors import DctnetError

# 1 is left to a run that worked and missed a limit. Usage errors exit with 2 as well.
EXIT_REFUSED = 2

app = typer.Typer(
    name="dctnet",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo,
    doctor,
    upsample,
    evaluate,
    replay,
    tune,
    build_engine,
    bench,
    download,
    train,
    export,
    inspect,
):
    app.command(short_help=command.__doc__)(command)  # Or the list cuts each one short.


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
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        typer.echo(f"dctnet: {cause}", err=True)
        sys.exit(EXIT_REFUSED)

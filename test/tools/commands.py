"""Runs `dctnet` as a user does."""

import json
import subprocess
import sys

COMMAND = (sys.executable, "-m", "dctnet_ros.cli")


def dctnet(*arguments, **options):
    run = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in run.stderr, run.stderr
    return run


def replay(bag, *arguments):
    """The finished command, and its JSON."""
    figures = bag.with_suffix(".json")
    run = dctnet("replay", bag, "--json", figures, *arguments)
    assert figures.exists(), run.stderr
    return run, json.loads(figures.read_text())

import subprocess
import sys

import pytest
from tools.commands import dctnet
from typer.testing import CliRunner

from dctnet_ros.cli.main import app

COMMANDS = "bench build-engine demo doctor download evaluate inspect replay train tune upsample"


@pytest.mark.parametrize("command", COMMANDS.split())
def test_each_command_has_help(command):
    result = CliRunner().invoke(app, [command, "--help"])
    assert result.exit_code == 0
    assert f"dctnet {command} [OPTIONS]" in result.output


def test_the_list_of_commands_cuts_no_description_short():
    commands = CliRunner().invoke(app, ["-h"]).output.partition("Commands:")[2]
    assert "upsample" in commands and "..." not in commands


def test_help_loads_no_large_library():
    script = (
        "import sys, dctnet_ros.cli.main; print({'numpy', 'rclpy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_refusal_is_one_line_and_status_2():
    command = [sys.executable, "-m", "dctnet_ros.cli", "download", "paper-x2"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.startswith("dctnet: 'paper-x2' is not one of")
    assert run.stderr.count("\n") == 1


def test_a_missing_file_is_named_first(tmp_path):
    run = dctnet("doctor", "--params", "gone.yaml", cwd=tmp_path)
    assert (run.returncode, run.stderr) == (2, "dctnet: gone.yaml: No such file or directory\n")

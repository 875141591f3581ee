import subprocess
import sys

import pytest

CALLER = """from dctnet_ros.jit import compiled
from kernels.callee import inner
@compiled
def outer():
    return inner()
"""
CALLEE = """from dctnet_ros.jit import compiled
from kernels.constants import VALUE
@compiled
def inner():
    return VALUE
"""


def run(folder, first=""):
    """The kernel's value, and whether it came from the cache."""
    program = f"{first}\nfrom kernels.caller import outer as f"
    program += "\nprint(f(), len(f.dispatcher.stats.cache_hits))"
    command = [sys.executable, "-B", "-c", program]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "kernels").mkdir()
    for name, text in {"caller": CALLER, "callee": CALLEE, "constants": "VALUE = 1"}.items():
        (tmp_path / "kernels" / f"{name}.py").write_text(text)
    return tmp_path


def test_an_upgrade_takes_effect_and_a_cut_cache_is_rebuilt(kernels):
    assert run(kernels) == "1 0\n"
    (kernels / "kernels/constants.py").write_text("VALUE = 2")
    assert run(kernels) == "2 0\n"
    indices = list(kernels.rglob("*.nbi"))
    assert len(indices) == 1  # The callee is compiled into its caller.
    for index in indices:
        index.write_bytes(index.read_bytes()[:40])
    assert run(kernels) == "2 0\n"
    assert run(kernels) == "2 1\n"


def test_kernels_run_where_no_cache_can_be_written(kernels):
    (kernels / "kernels/__pycache__").touch()
    assert run(kernels) == "1 0\n"
    assert list(kernels.glob("home/**/*.nbi"))
    (kernels / "home").rename(kernels / "elsewhere")
    (kernels / "home").touch()
    assert run(kernels) == "1 0\n"


def test_kernels_run_on_a_full_disk(kernels):
    full = "import shutil, types; shutil.disk_usage = lambda _: types.SimpleNamespace(free=0)"
    assert run(kernels, full) == "1 0\n"
    assert not list(kernels.rglob("*.nbi"))


def test_an_old_coverage_package_does_no_harm_and_stays_importable(kernels):
    (kernels / "coverage.py").write_text("")
    assert run(kernels, "import dctnet_ros.jit, coverage") == "1 0\n"

import subprocess
import sys

import pytest

KERNEL = """from dctnet_ros.jit import compiled
{imports}
@compiled
def {name}():
    return {value}
"""


def run(folder):
    program = "from caller import outer; print(outer(), len(outer.stats.cache_hits))"
    command = [sys.executable, "-B", "-c", program]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def cached_kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "callee.py").write_text(KERNEL.format(imports="", name="inner", value=1))
    (tmp_path / "caller.py").write_text(
        KERNEL.format(imports="from callee import inner", name="outer", value="inner()")
    )
    assert run(tmp_path) == "1 0\n"
    return tmp_path


def test_an_upgrade_of_a_callee_alone_takes_effect(cached_kernels):
    (cached_kernels / "callee.py").write_text(KERNEL.format(imports="", name="inner", value=2))
    assert run(cached_kernels) == "2 0\n"


def test_a_cut_cache_is_rebuilt(cached_kernels):
    for index in cached_kernels.rglob("*.nbi"):
        index.write_bytes(index.read_bytes()[:40])
    assert run(cached_kernels) == "1 0\n"
    assert run(cached_kernels) == "1 1\n"

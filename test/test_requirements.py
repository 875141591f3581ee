"""What pip may choose on the machines that robots have."""

import runpy
from pathlib import Path

import pytest
from packaging.requirements import Requirement

JETPACK_6 = {"platform_machine": "aarch64", "python_version": "3.10"}
JETPACK_7 = {"platform_machine": "aarch64", "python_version": "3.12"}


@pytest.mark.parametrize(
    ("machine", "extra", "name", "good", "bad"),
    [
        (JETPACK_6, "tensorrt", "onnxruntime", "1.18.1", "1.23.2"),
        (JETPACK_7, "tensorrt", "onnxruntime", "1.27.0", "1.26.0"),
        (JETPACK_6, "tensorrt", "cuda-python", "12.6.2", "13.0.0"),
        (JETPACK_7, "tensorrt", "cuda-python", "13.0.0", "12.6.0"),
        (JETPACK_6, "test", "cuda-bindings", "12.9.0", "13.0.0"),
        (JETPACK_6, "torch", "packaging", "24.2", "21.3"),
        (JETPACK_6, "torch", "tqdm", "4.58.0", "4.57.0"),
    ],
)
def test_a_version_that_fails_there_is_ruled_out(monkeypatch, machine, extra, name, good, bad):
    package = {}
    monkeypatch.setattr("setuptools.setup", package.update)
    monkeypatch.chdir(Path(__file__).parents[1])
    runpy.run_path("setup.py")
    wanted = map(Requirement, package["install_requires"] + package["extras_require"][extra])
    applying = [
        r for r in wanted if r.name == name and (not r.marker or r.marker.evaluate(machine))
    ]
    assert all(good in each.specifier for each in applying)
    assert any(bad not in each.specifier for each in applying)

"""Finds a model's files from its name or path. Importing this needs no PyTorch."""

import hashlib
import os
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from dctnet_ros.errors import ModelError


class Checkpoint(NamedTuple):
    file_name: str
    sha256: str


GRAPH_SUFFIX, WEIGHTS_SUFFIX = ".onnx", ".safetensors"
SHIPPED_MODELS = ("default", "large", "clean")
PAPER_CHECKPOINTS = {
    "paper-x4": Checkpoint(
        "DCTNet_4X.pth", "383745e7223d0b2c869ff0eb512c411cf66344c88c2b633fb82610b2a0b0f319"
    ),
    "paper-x8": Checkpoint(
        "DCTNet_8X.pth", "2526a628d307b79c18a6f0f20ddd28ad9d36a496ee60c71160ee8632c54e5671"
    ),
    "paper-x16": Checkpoint(
        "DCTNet_16X.pth", "b9a75d3c1404c01d178238b8f2d1d24a87617a128d117187e6a9d0f838fe2680"
    ),
    "paper-real": Checkpoint(
        "DCTNet_RealScene.pth", "87dee6a437887894f42d4c80d7874fc61c7e82c96d9f62a1a9bea4a04fe13a63"
    ),
}


def cache_dir() -> Path:
    """Where downloads, exported graphs and engines are kept."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("DCTNET_CACHE") or user_cache / "dctnet_ros")


def checkpoint_path(name: str) -> Path:
    """Where `dctnet download` puts one of the authors' checkpoints."""
    return cache_dir() / "models" / PAPER_CHECKPOINTS[name].file_name


def _shipped(file_name: str) -> Path:
    return Path(str(resources.files("dctnet_ros.engines") / file_name))


def resolve(model: str | Path) -> Path:
    """The file of a model's name or path: its weights, unless the path is that of a graph."""
    if model in SHIPPED_MODELS:
        return _shipped(f"{model}{WEIGHTS_SUFFIX}")
    if model in PAPER_CHECKPOINTS:
        path = checkpoint_path(str(model))
        if not path.is_file():
            raise ModelError(f"{model} is not at {path}: run `dctnet download`")
        return path
    path = Path(model).expanduser()
    if not path.is_file():
        names = ", ".join([*SHIPPED_MODELS, *PAPER_CHECKPOINTS])
        raise ModelError(f"model {str(model)!r} is neither a file nor one of {names}")
    return path


def digest(weights: Path) -> str:
    """A graph records this, to show which weights it was made from."""
    return hashlib.sha256(weights.read_bytes()).hexdigest()


def require_torch(purpose: str) -> None:
    if find_spec("torch") is None:
        raise ModelError(f"{purpose} needs PyTorch: pip install torch")

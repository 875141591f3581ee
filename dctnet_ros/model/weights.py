"""Reads and writes weights: our safetensors files, and the authors' checkpoints."""

import json
import re
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from dctnet_ros.errors import ModelError
from dctnet_ros.model.network import Network
from dctnet_ros.model.paper import PaperDctnet
from dctnet_ros.model.realtime import RealtimeDctnet
from dctnet_ros.model.version1 import Version1Dctnet

FORMAT_VERSION = "2"
ARCHITECTURES = {kind.architecture: kind for kind in (RealtimeDctnet, Version1Dctnet, PaperDctnet)}
VERSION_1_ARCHITECTURES = {"realtime": Version1Dctnet, "paper": PaperDctnet}

_AUTHORS_NAMES = {
    r"^module\.": "",
    r"Encoder_coupled\.init_deep\.0": "depth_stem",
    r"Encoder_coupled\.init_rgb\.0": "rgb_stem",
    r"Encoder_coupled\.coupled_feat_extractor": "scfe.blocks",
    r"(kernel|bias)_(\w+)_1$": r"first.\1.\2",
    r"(kernel|bias)_(\w+)_2$": r"second.\1.\2",
    r"WPNet\.conv1\.": "gesa.squeeze.",
    r"WPNet\.conv2\.": "gesa.context.coarse.0.",
    r"WPNet\.conv_max\.": "gesa.context.coarse.2.",
    r"WPNet\.conv3\.": "gesa.context.coarse.4.",
    r"WPNet\.conv3_\.": "gesa.context.coarse.6.",
    r"WPNet\.conv_f\.": "gesa.context.local.",
    r"WPNet\.conv4\.": "gesa.expand.",
    r"^lambd$": "solve.log_lambda",
    r"Decoder_depth\.Decoder_Deep": "reconstruction",
}


def _read_authors(path: Path) -> tuple[Network, dict[str, Tensor]]:
    state = {}
    for name, tensor in torch.load(path, map_location="cpu", weights_only=True).items():
        for pattern, replacement in _AUTHORS_NAMES.items():
            name = re.sub(pattern, replacement, name)
        if "conv_dilation" not in name:  # Stored, and never used.
            state[name] = tensor
    return PaperDctnet(), state


def _read_ours(path: Path) -> tuple[Network, dict[str, Tensor]]:
    with safetensors.safe_open(path, framework="pt") as file:
        metadata = file.metadata() or {}
    version = metadata["dctnet_format"]
    if version == "1":
        network: Network = VERSION_1_ARCHITECTURES[metadata["architecture"]]()
    elif version == FORMAT_VERSION:
        network = ARCHITECTURES[metadata["architecture"]](**json.loads(metadata["config"]))
    else:
        raise ModelError(f"{path} has weights format {version!r}: it needs a newer dctnet_ros")
    return network, safetensors.torch.load_file(path)


def load_network(path: Path) -> Network:
    """The network stored in `path`, on the CPU and ready for inference."""
    try:
        network, state = (_read_authors if path.suffix == ".pth" else _read_ours)(path)
        network.load_state_dict(state)
    except (ModelError, OSError):
        raise
    except Exception as error:  # The readers raise many kinds for a foreign or cut file.
        raise ModelError(
            f"{path} is damaged or holds another model: expected a .safetensors file from "
            "`dctnet train`, or one of the DCTNet authors' .pth checkpoints"
        ) from error
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise ModelError(f"{path} holds weights that are not finite")
    return network.eval().requires_grad_(False)


def serialise(network: Network, recipe: str) -> bytes:
    """The content of a weights file. `recipe` records how the weights were made."""
    state = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {"dctnet_format": FORMAT_VERSION, "architecture": network.architecture}
    return safetensors.torch.save(
        state, metadata | {"config": json.dumps(network.config()), "recipe": recipe}
    )

import numpy as np
import pytest
import torch
from PIL import Image

from dctnet_ros import Upsampler
from dctnet_ros.model.weights import load_network


@pytest.mark.parametrize("size", [(48, 32), (32, 24)])
def test_the_live_graph_is_the_published_network_on_pillows_enlargement(data, size):
    path, rng = data / "paper/weights/DCTNet_4X.pth", np.random.default_rng(0)
    rgb = rng.integers(0, 256, (*size[::-1], 3), dtype=np.uint8)
    depth_m = rng.uniform(1, 3, (8, 12) if size[0] == 48 else (9, 12)).astype(np.float32)
    low_m, span_m = depth_m.min(), np.ptp(depth_m)
    enlarged = Image.fromarray((depth_m - low_m) / span_m).resize(size, Image.Resampling.BICUBIC)
    expected = load_network(path).upsample_normalised(
        torch.tensor(np.array(enlarged))[None, None], torch.tensor(rgb).permute(2, 0, 1)[None] / 255
    )
    found_m = Upsampler(path, "onnxruntime", dense=True)(rgb, depth_m).depth_m
    np.testing.assert_allclose(found_m, expected[0, 0].clamp(0, 1) * span_m + low_m, atol=1e-3)

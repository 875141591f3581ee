"""What the two networks have in common."""

from torch import Tensor, nn


class Network(nn.Module):
    """A depth network. `forward` is the graph of `signature.py`; `upsample` takes batches."""

    architecture: str
    size_multiple: int

    def upsample(
        self,
        rgb: Tensor,
        depth_m: Tensor,
        measured: Tensor,
        magnification: Tensor,
        lambda_gain: Tensor,
        guard: Tensor,
    ) -> Tensor:
        """Images are B×H×W (×3 for colour) and scalars have shape B. Gives B×H×W metres."""
        raise NotImplementedError

    def forward(self, rgb: Tensor, depth_m: Tensor, measured: Tensor, *scalars: Tensor) -> Tensor:
        # TensorRT takes uint8 only as an input that is cast at once.
        images = (image.float().unsqueeze(0) for image in (rgb, depth_m, measured))
        return self.upsample(*images, *scalars).squeeze(0)

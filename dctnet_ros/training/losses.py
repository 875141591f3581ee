"""What training minimises. Errors are in log depth, and each sample counts by its own scale."""

import torch
from torch import Tensor
from torch.nn import functional

from dctnet_ros.model.cells import CELL
from dctnet_ros.model.network import Network
from dctnet_ros.model.realtime import RealtimeDctnet
from dctnet_ros.model.surfaces import Choice
from dctnet_ros.training.batches import Batch

ERROR_FLOOR = 1e-3
SURFACE_WIDTH = 0.01
FLOATING = 0.02


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).flatten(1).sum(1) / weight.flatten(1).sum(1).clamp(min=1)


def _mae_and_rmse(error: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    mae = _mean(error.abs(), weight) + ERROR_FLOOR
    return mae, (_mean(error * error, weight) + (2 * ERROR_FLOOR) ** 2).sqrt()


def _in_cells(image: Tensor) -> Tensor:
    return functional.pixel_unshuffle(image.unsqueeze(1), CELL)


def _distance_to_surfaces(choice: Choice, log_truth: Tensor) -> Tensor:
    """The negative log likelihood of a mixture, which keeps each candidate on a real surface."""
    cells = choice.cells
    truth = (log_truth - cells.centre) / cells.spread

    def likelihood(error: Tensor, logit: Tensor) -> Tensor:
        return functional.logsigmoid(logit) - error.abs() * (cells.spread / SURFACE_WIDTH)

    near = likelihood(choice.near + choice.relief - truth, -choice.far_logit)
    far = likelihood(choice.far + choice.relief - truth, choice.far_logit)
    surface = torch.logaddexp(near, far) + functional.logsigmoid(-choice.own_logit)
    own = likelihood(cells.pixels - truth, choice.own_logit)
    return -SURFACE_WIDTH * torch.logaddexp(surface, own)


def _is_on_a_surface(choice: Choice, log_truth: Tensor) -> Tensor:
    """Whether the guarded depth is true of the pixel, or of one two pixels away."""
    answer = functional.pixel_shuffle(choice.log_depth(guard=log_truth.new_ones(())), CELL)
    padded = functional.pad(log_truth.unsqueeze(1), (2, 2, 2, 2), mode="replicate")
    height, width = log_truth.shape[1:]
    nearest = torch.full_like(answer, torch.inf)
    for y in (0, 2, 4):
        for x in (0, 2, 4):
            nearest = nearest.minimum((padded[..., y : y + height, x : x + width] - answer).abs())
    return _in_cells((nearest[:, 0] < FLOATING).float())


def _dense_error(network: Network, batch: Batch) -> Tensor:
    images = batch.rgb.float(), batch.depth_m, batch.measured.float()
    unguarded = torch.zeros_like(batch.lambda_gain)
    answer_m = network.upsample(*images, batch.magnification, batch.lambda_gain, unguarded)
    return (answer_m / batch.truth_m).log()


def loss(network: Network, batch: Batch, rmse_share: float) -> Tensor:
    """A mix of log MAE and log RMSE, so that a tenth less error is worth the same on any sensor."""
    weight, trust = batch.weight.float(), torch.zeros((), device=batch.weight.device)
    if isinstance(network, RealtimeDctnet):
        images = batch.rgb.float(), batch.depth_m, batch.measured.float()
        choice = network.choose(*images, batch.magnification, batch.lambda_gain)
        log_truth, weight = batch.truth_m.log(), _in_cells(weight)
        truth = _in_cells(log_truth)
        mae, rmse = _mae_and_rmse(choice.log_depth(guard=truth.new_zeros(())) - truth, weight)
        mae = mae + _mean(_distance_to_surfaces(choice, truth), weight)
        with torch.no_grad():
            on_surface = _is_on_a_surface(choice, log_truth)
        trust = functional.binary_cross_entropy_with_logits(choice.trust_logit, on_surface)
    else:
        mae, rmse = _mae_and_rmse(_dense_error(network, batch), weight)
    return ((1 - rmse_share) * mae.log() + rmse_share * rmse.log()).mean() + 0.5 * trust


@torch.no_grad()
def error_against_nearest(network: Network, batches: list[Batch]) -> dict[str, float]:
    """MAE and RMSE of the dense answer over those of its input, as geometric means."""
    ratios = []
    for batch in batches:
        weight = batch.weight.float()
        ours = _mae_and_rmse(_dense_error(network, batch), weight)
        nearest = _mae_and_rmse((batch.depth_m / batch.truth_m).log(), weight)
        ratios.append(torch.stack(ours) / torch.stack(nearest))
    mae, rmse = torch.cat(ratios, 1).log().mean(1).exp().tolist()
    return {"mae": mae, "rmse": rmse}

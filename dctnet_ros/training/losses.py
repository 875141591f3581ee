"""What training minimises. Errors are in log depth, and each sample counts by its own scale."""

import torch
from torch import Tensor
from torch.nn import functional

from dctnet_ros.model.network import Choice, ChoosingNetwork, Network, Tensors, as_cells, as_image

ERROR_FLOOR = 1e-3
SURFACE_WIDTH = 0.01
CLOSE_ENOUGH = 0.02
"""Confidence is the chance of an error under this."""
SURPRISE_SHARE = 0.15
"""Any more, and confidence's noisy gradient drowns that of depth."""
RIPPLE_SHARE = 0.12
RIPPLE_FLOOR, RIPPLE_CEILING = 4e-5, 4e-3
"""Errors of slope, per pixel: too small to see, and so large that they are an edge's."""
RIPPLE_PATCH_PX = 16


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).flatten(1).sum(1) / weight.flatten(1).sum(1).clamp(min=1)


def _mae_and_rmse(error: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    mae = _mean(error.abs(), weight) + ERROR_FLOOR
    return mae, (_mean(error * error, weight) + (2 * ERROR_FLOOR) ** 2).sqrt()


def _distance_to_surfaces(choice: Choice, log_truth: Tensor) -> Tensor:
    """The negative log likelihood of a mixture, which keeps each candidate on a real surface."""

    def likelihood(candidate: Tensor, logit: Tensor) -> Tensor:
        return functional.logsigmoid(logit) - (candidate - log_truth).abs() / SURFACE_WIDTH

    near = likelihood(choice.near, -choice.far_logit)
    far = likelihood(choice.near + choice.gap, choice.far_logit)
    surface = torch.logaddexp(near, far) + functional.logsigmoid(-choice.own_logit)
    return -SURFACE_WIDTH * torch.logaddexp(surface, likelihood(choice.own, choice.own_logit))


def _ripple(error: Tensor, weight: Tensor) -> Tensor:
    """The log of the slope's error in each patch, so that a smooth wall counts beside an edge."""
    error, known = error.unsqueeze(1), weight.unsqueeze(1).clamp(max=1)
    total = torch.zeros((), device=error.device)
    for axis in (2, 3):
        wrong = (error - error.roll(1, axis)).abs() * known * known.roll(1, axis)
        size = error.shape[axis]
        inside = (torch.arange(size, device=error.device) > 0).reshape(size, *[1] * (3 - axis))
        total = total + inside * wrong / (1 + wrong / RIPPLE_CEILING)
    return (functional.avg_pool2d(total / 2, RIPPLE_PATCH_PX) + RIPPLE_FLOOR).log().mean()


def _surprise(choice: Choice, log_truth: Tensor) -> Tensor:
    """The cross-entropy of the confidence in the guarded answer."""
    is_right = (choice.log_depth(guard=1.0).detach() - log_truth).abs() < CLOSE_ENOUGH
    return -(torch.where(is_right, choice.confidence, 1 - choice.confidence) + 1e-6).log()


def _in_float(batch: Tensors) -> Tensors:
    return {name: part.float() for name, part in batch.items()}


def _dense_error(network: Network, batch: Tensors) -> Tensor:
    return (network.upsample(batch)[0] / batch["truth_m"]).log()


def loss(network: Network, batch: Tensors, rmse_share: float) -> Tensor:
    """A mix of log MAE and log RMSE, so that a tenth less error is worth the same on any sensor."""
    batch = _in_float(batch)
    if not isinstance(network, ChoosingNetwork):
        mae, rmse = _mae_and_rmse(_dense_error(network, batch), batch["weight"])
        return torch.lerp(mae.log(), rmse.log(), rmse_share).mean()
    choice = network.choose(batch)
    log_truth, weight = as_cells(batch["truth_m"].log()), as_cells(batch["weight"])
    error = choice.log_depth(guard=0.0) - log_truth
    mae, rmse = _mae_and_rmse(error, weight)
    mae = mae + _mean(_distance_to_surfaces(choice, log_truth), weight)
    surprise = _mean(_surprise(choice, log_truth), weight.clamp(max=1))
    ripple = RIPPLE_SHARE * _ripple(as_image(error), batch["weight"])
    return (
        torch.lerp(mae.log(), rmse.log(), rmse_share) + SURPRISE_SHARE * surprise
    ).mean() + ripple


@torch.no_grad()
def error_against_nearest(network: Network, batches: list[Tensors]) -> dict[str, float]:
    """MAE and RMSE of the dense answer over those of its input, as geometric means."""
    ratios, was_training = [], network.training
    network.eval()
    for batch in map(_in_float, batches):
        ours = _mae_and_rmse(_dense_error(network, batch), batch["weight"])
        nearest = _mae_and_rmse((batch["depth_m"] / batch["truth_m"]).log(), batch["weight"])
        ratios.append(torch.stack(ours) / torch.stack(nearest))
    network.train(was_training)
    mae, rmse = torch.cat(ratios, 1).log().mean(1).exp().tolist()
    return {"mae": mae, "rmse": rmse}

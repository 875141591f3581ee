"""A depth sensor's defects, applied to true depth."""

from dataclasses import dataclass

import cv2
import numpy as np

from dctnet_ros.simulation.fields import Image, Rng, blurred, smooth_noise


@dataclass(frozen=True)
class Sensor:
    """Lengths are in sensor pixels, and noise is relative to depth. The default is a good ToF."""

    magnification: float = 4.0
    footprint: float = 1.0
    """The share of its pixel's width that a sample averages: 0 is a point sample."""
    mixed_share: float = 1.0
    """The share of samples that average. The rest read one surface, as after a driver's filter."""
    return_falloff: float = 2.0
    """In a mixed pixel, a surface weighs its depth to the minus this power."""
    noise: float = 0.005
    noise_growth: float = 0.0
    """Both kinds of noise grow as depth to this power, from their size at the median depth."""
    correlated_noise: float = 0.0
    noise_grain: float = 3.0
    disparity_step: float = 0.0
    """Quantisation of inverse depth, relative to its median."""
    grown: float = 0.0
    """How far the foreground spreads over the background."""
    ragged: float = 0.0
    blur: float = 0.0
    edge_dropout: float = 0.3
    """The chance that a sample on a depth edge is lost."""
    patch_dropout: float = 0.02
    """The share of the image lost in patches."""
    speckle_dropout: float = 0.005

    def measure(self, truth_m: Image, rng: Rng) -> Image:
        """Low-resolution float32 metres, NaN where nothing was measured. Truth may have holes."""
        known = np.isfinite(truth_m) & (truth_m > 0)
        size = tuple(max(1, round(side / self.magnification)) for side in truth_m.shape[::-1])
        depth_m = self._displace_edges(np.where(known, truth_m, np.float32(np.inf)), rng)
        depth_m, spread = self._sample(depth_m, size, rng)
        lost = np.isnan(depth_m) | self._dropouts(spread, rng)
        if self.blur:
            weight = blurred((~lost).astype(np.float32), self.blur)
            depth_m = blurred(np.where(lost, 0, depth_m), self.blur) / np.maximum(weight, 1e-6)
        depth_m[lost] = np.nan
        return depth_m if lost.all() else self._add_noise(depth_m, rng)

    def deviation_at(self, depth_m: Image) -> Image:
        """The standard deviation of all its noise, as a share of each depth of an image."""
        random = np.hypot(self.noise, self.correlated_noise) * self._growth(depth_m)
        rounding = self.disparity_step * depth_m / np.nanmedian(depth_m) / 12**0.5
        return np.asarray(np.hypot(random, rounding))

    def _growth(self, depth_m: Image) -> Image:
        return np.asarray((depth_m / np.nanmedian(depth_m)).clip(0, 3) ** self.noise_growth)

    def _displace_edges(self, depth_m: Image, rng: Rng) -> Image:
        radius_px = round(self.grown * self.magnification)
        if radius_px:
            shape = cv2.MORPH_RECT if rng.random() < 0.5 else cv2.MORPH_ELLIPSE
            depth_m = cv2.erode(depth_m, cv2.getStructuringElement(shape, (2 * radius_px + 1,) * 2))
        if self.ragged:
            grain_px = self.magnification * rng.uniform(1, 3)
            moves = smooth_noise(rng, (*depth_m.shape, 2), grain_px) * (
                self.ragged * self.magnification
            )
            moves[..., 0] += np.arange(depth_m.shape[1], dtype=np.float32)
            moves[..., 1] += np.arange(depth_m.shape[0], dtype=np.float32)[:, None]
            depth_m = cv2.remap(depth_m, moves, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        return depth_m

    def _sample(self, depth_m: Image, size: tuple[int, ...], rng: Rng) -> tuple[Image, Image]:
        """Each sensor pixel's depth, and the relative range of the depths that it sees."""
        known = depth_m < 1e30
        depth_m = np.where(known, depth_m, np.float32(1))
        weight = known * depth_m**-self.return_falloff

        def mean(image: Image) -> Image:
            if self.footprint >= 1:
                return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            image = blurred(image, 0.29 * self.footprint * self.magnification)
            method = cv2.INTER_LINEAR if self.footprint else cv2.INTER_NEAREST_EXACT
            return cv2.resize(image, size, interpolation=method)

        total = np.where(mean(known.astype(np.float32)) > 0.5, mean(weight), np.float32(np.nan))
        sampled = mean(weight * depth_m) / total
        if self.mixed_share < 1:
            dominant = cv2.medianBlur(depth_m, 3) if rng.random() < 0.5 else depth_m
            dominant = cv2.resize(dominant, size, interpolation=cv2.INTER_NEAREST_EXACT)
            single = (rng.random(sampled.shape) > self.mixed_share) & (total > 0)
            sampled = np.where(single, dominant, sampled)
        window = np.ones((round(self.magnification) + 1,) * 2, np.uint8)
        spread = cv2.morphologyEx(np.log(depth_m), cv2.MORPH_GRADIENT, window)
        return sampled, cv2.resize(spread, size, interpolation=cv2.INTER_NEAREST_EXACT)

    def _dropouts(self, spread: Image, rng: Rng) -> Image:
        draw = rng.random(spread.shape, dtype=np.float32)
        lost: Image = draw < self.speckle_dropout
        lost |= (spread > rng.uniform(0.03, 0.25)) & (draw < self.edge_dropout)
        if self.patch_dropout:
            patches = smooth_noise(rng, spread.shape, rng.uniform(2, 10))
            lost |= patches < np.quantile(patches, self.patch_dropout)
        return lost

    def _add_noise(self, depth_m: Image, rng: Rng) -> Image:
        noise = self.noise * rng.standard_normal(depth_m.shape, dtype=np.float32)
        noise *= np.exp(0.3 * rng.random() * smooth_noise(rng, depth_m.shape, 8))
        if self.correlated_noise:
            noise += self.correlated_noise * smooth_noise(rng, depth_m.shape, self.noise_grain)
        depth_m = depth_m * np.exp(noise * self._growth(depth_m))
        if self.disparity_step:
            step = self.disparity_step / float(np.nanmedian(depth_m))
            depth_m = 1 / (np.maximum(np.round(1 / depth_m / step), 1) * step)
        return np.asarray(depth_m)

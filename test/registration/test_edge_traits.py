import cv2
import numpy as np
import pytest

from dctnet_ros.registration.edge_traits import edge_traits


def traits(fattened_px=0, blur=0.0, turns=0):
    """Of bars 40 px wide before a wall, through a sensor with pixels 4 px wide."""
    is_bar = np.tile(np.arange(400) % 80 >= 40, (200, 1))
    rgb = np.dstack([np.where(is_bar, 200, 50).astype(np.uint8)] * 3)
    depth_m = np.where(is_bar, 1, 2).astype(np.float32)
    depth_m = cv2.erode(depth_m, np.ones((1, 2 * fattened_px + 1)))[::4, ::4]
    depth_m = cv2.GaussianBlur(depth_m, (0, 0), blur) if blur else depth_m
    images = (np.rot90(image, turns).copy() for image in (rgb, depth_m.repeat(4, 0).repeat(4, 1)))
    return edge_traits(*images, magnification=4, noise=0.003)


@pytest.mark.parametrize("turns", range(4))
def test_sharp_fat_and_blurred_edges_are_told_apart(turns):
    assert traits(turns=turns) == pytest.approx((1, 1, 0), abs=0.02)
    assert traits(fattened_px=4, turns=turns) == pytest.approx((1, 0, 1), abs=0.03)
    # A Gaussian of one sensor pixel puts 40 % of a step into its middle pixel.
    assert traits(blur=1, turns=turns).edge_sharpness == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize("turns", range(4))
def test_the_foot_of_a_steep_slope_is_no_blurred_edge(turns):
    wall_m = np.ones((200, 200), np.float32)
    slope_m = wall_m + np.arange(-25, 25, dtype=np.float32).clip(0).repeat(4) / 4
    rgb = np.zeros((200, 200, 3), np.uint8)
    found, usual = (edge_traits(rgb, np.rot90(z, turns).copy(), 4, 0) for z in (slope_m, wall_m))
    assert found == usual

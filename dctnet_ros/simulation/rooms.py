"""A cluttered corner of a room, rendered with lamps, shadows and highlights.

Unlike in `scenes`, things here hide parts of themselves, and touch what they stand on. Colour
shows such edges only by their shading. The camera looks at the origin from 1 away.
"""

import cv2
import numpy as np

from dctnet_ros.motion.trajectory import rotation_matrix
from dctnet_ros.simulation.fields import Image, Rng, blurred, chance, log_uniform
from dctnet_ros.simulation.furniture import draw_thing
from dctnet_ros.simulation.solids import Eye, Form, Part, Solids
from dctnet_ros.simulation.textures import draw_colour, draw_texture

_DISTANCE_M = 2.5
_RAYS_PER_SIDE = 3
"""Of a pixel. The middle one gives the truth."""
_MATERIALS, _TEXELS = 16, 160
_LAMPS, _SHADOW_TEXELS = 5, 224
_USUAL_WIDTH = 0.3
_GAMMA = 2.2


def _turned(pitch: float, yaw: float, roll: float = 0) -> Image:
    x, y, z = map(rotation_matrix, np.diag([-pitch, yaw, roll]))
    return np.asarray(y @ x @ z)


def _eye_on_origin(axes: Image, distance: float, focal_px: float, size: int) -> Eye:
    return Eye(-distance * axes[:, 2], axes, focal_px, size)


def _furnish(rng: Rng, eye: Eye, width: float, depth: float) -> list[Part]:
    """The view is `width` across at the origin, and things stand within `depth` of it."""
    floor = max(0, -eye.position[1]) * depth + width * rng.uniform(0, 0.7)
    wall = depth * rng.uniform(0.7, 2)
    parts = [
        Part(Form.BOX, np.array([0, floor + 1, 0]), np.diag([9.0, 1, 9]), 0),
        Part(Form.BOX, np.array([0, 0, wall + 1]), np.diag([9.0, 9, 1]), 1),
    ]
    for _ in range(round(log_uniform(rng, 4, 24) * max(width / _USUAL_WIDTH, 0.7) ** 1.3)):
        reach = log_uniform(rng, 0.025, 0.23)
        place = rng.uniform(-1, 1, 3) * (0.6 * width, 0.6 * width, depth)
        place[:2] *= 1 + place[2]
        centre = eye.axes @ place
        if centre[1] > floor - reach or (chance(rng, 0.4) and centre[1] > floor - 3 * reach):
            centre[1] = floor - 0.8 * reach
        yaw = rng.uniform(0, 2 * np.pi) if chance(rng, 0.7) else 0
        turn = reach * _turned(rng.normal(0, rng.choice((0, 0, 0.4))), yaw)
        first = int(rng.integers(_MATERIALS))
        parts += [
            Part(form, centre + turn @ at, turn @ axes, (first + material) % _MATERIALS)
            for form, at, axes, material in draw_thing(rng)
        ]
    return parts


def _dot(first: Image, second: Image) -> Image:
    return cv2.transform(first * second, np.ones((1, 3)))


def _paint(rng: Rng, materials: Image, points: Image, px: float) -> Image:
    """Each material's texture, as it would look if it were thrown onto the room from the side."""
    palette = [draw_colour(rng) for _ in range(rng.integers(3, _MATERIALS))]
    colours = (palette[rng.integers(len(palette))] for _ in range(_MATERIALS))
    atlas = np.vstack([draw_texture(rng, (_TEXELS, _TEXELS), colour) for colour in colours])
    slant = np.array([[1, 0, 0.6], [0, 1, -0.8]]) / (px * log_uniform(rng, 0.7, 1.5))
    places = cv2.transform(points, slant)
    last = _TEXELS - 1
    places = np.abs(places - 2 * last * np.rint(places / (2 * last)))  # Mirrored, so seamless.
    places[..., 1] += _TEXELS * materials
    return cv2.remap(atlas, places, None, cv2.INTER_LINEAR).clip(0.01, 1)


def _unshaded(solids: Solids, lamp: Eye, points: Image, scatter: Image, softness: float) -> Image:
    """The share of the lamp that each point sees. `scatter` is two images of unit noise."""
    nearest = solids.seen_by(lamp).depth
    x, y, depth = cv2.split(cv2.transform(points, lamp.projection()))
    x, y = x / depth + softness * scatter[0], y / depth + softness * scatter[1]
    nearest = cv2.remap(nearest, x, y, cv2.INTER_NEAREST, None, cv2.BORDER_CONSTANT, (np.inf,))
    gap = (depth - nearest) / depth * (lamp.focal_px / (2 + 2 * softness))
    return blurred((2 - gap).clip(0, 1), 1.5)


def _light(
    rng: Rng, solids: Solids, eye: Eye, points: Image, normals: Image, reach: float
) -> tuple[Image, Image]:
    """The light that a matt surface gives back, and the highlights of a glossy one."""
    ambient = log_uniform(rng, 0.03, 0.5)
    matt, gloss = ambient * (1 - 0.5 * normals[..., 1]), np.zeros_like(normals[..., 0])
    scatter = rng.standard_normal((2, *matt.shape), np.float32)
    for strength in rng.dirichlet(np.ones(_LAMPS)).astype(np.float32):
        axes = _turned(rng.uniform(0, 1.4), rng.uniform(-1.4, 1.4))
        lamp = _eye_on_origin(axes, 3, 1.5 * _SHADOW_TEXELS / float(reach), _SHADOW_TEXELS)
        lit = 2 * strength * _unshaded(solids, lamp, points, scatter, log_uniform(rng, 0.3, 5))
        halfway = axes[:, 2] + eye.axes[:, 2]
        matt += lit * cv2.transform(normals, -axes[None, :, 2]).clip(0)
        mirrored = cv2.transform(normals, -halfway[None] / np.linalg.norm(halfway))
        gloss += lit * np.exp(np.maximum(log_uniform(rng, 8, 150) * (mirrored - 1), -20))
    return matt, gloss


def draw_room(rng: Rng, size: int) -> tuple[Image, Image]:
    """A square scene: uint8 colour, and float32 depth in metres."""
    # The frames of a coarse sensor are reduced, so that they show a room in few pixels.
    focal_px = log_uniform(rng, 170, 400) if chance(rng, 0.2) else log_uniform(rng, 400, 1000)
    px, rays = 1 / focal_px, _RAYS_PER_SIDE * size
    axes = _turned(rng.uniform(-0.05, 0.7), rng.uniform(-0.7, 0.7), rng.normal(0, 0.05))
    eye = _eye_on_origin(axes, 1, _RAYS_PER_SIDE / px, rays)
    width, depth = px * size, log_uniform(rng, 0.06, 0.4)
    solids = Solids(_furnish(rng, eye, width, depth))
    hits = solids.seen_by(eye)
    distance = hits.depth.clip(0.1, 8)
    columns, rows = np.indices((rays, rays), np.float32)[::-1] * distance
    to_world = np.c_[np.linalg.inv(eye.projection()[:, :3]), eye.position]
    points = cv2.transform(cv2.merge([columns, rows, distance]), to_world)
    normals = solids.normals(hits, points, px * log_uniform(rng, 0.5, 4))
    materials = solids.materials[hits.part]
    matt, gloss = _light(rng, solids, eye, points, normals, 0.7 * width + depth)
    gloss *= (rng.random(_MATERIALS, np.float32) ** 4)[materials]
    linear = _paint(rng, materials, points, px) ** _GAMMA * matt[..., None] + gloss[..., None]
    linear = (linear * np.float32(rng.uniform(0.4, 1) / np.quantile(linear[::9, ::9], 0.97))).clip(
        0, 2
    )
    # A lens mixes light, but a driver that reduces the image mixes its levels.
    gamma = _GAMMA if chance(rng, 0.5) else 1.0
    mixed = cv2.resize(linear ** (gamma / _GAMMA), (size, size), interpolation=cv2.INTER_AREA)
    middle = slice(_RAYS_PER_SIDE // 2, None, _RAYS_PER_SIDE)
    rgb = cv2.convertScaleAbs(mixed ** (1 / gamma), alpha=255)
    return rgb, _DISTANCE_M * distance[middle, middle]

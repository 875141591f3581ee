"""Things to fill a room with. Each function gives the parts of one, within about ±1 of 0."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from dctnet_ros.motion.trajectory import rotation_matrix
from dctnet_ros.simulation.fields import Image, Rng, chance, log_uniform
from dctnet_ros.simulation.solids import Form, Part

Parts = Iterator[Part]

_UPRIGHT = np.array([[1.0, 0, 0], [0, 0, 1], [0, 1, 0]])


def _box(centre: Image, half_size: Image, material: int = 0) -> Part:
    return Part(Form.BOX, centre, np.diag(half_size), material)


def _rod(form: Form, start: Image, end: Image, radius: float, material: int = 0) -> Part:
    along = (end - start) / 2
    across = np.linalg.qr(np.c_[along, np.eye(3)])[0][:, 1:]
    return Part(form, start + along, np.c_[radius * across, along], material)


def _tube(points: Image, radius: float, material: int = 0) -> Parts:
    for start, end in pairwise(points):
        overlap = (end - start) / 10
        yield _rod(Form.CYLINDER, start - overlap, end + overlap, radius, material)


def _ring(count: int) -> Image:
    angles = np.linspace(0, 2 * np.pi, count + 1)
    return np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)


def _bar_form(rng: Rng) -> Form:
    return Form.BOX if chance(rng, 0.6) else Form.CYLINDER


def block(rng: Rng) -> Parts:
    """A box or a drum, with smaller ones set into it."""
    half_size = rng.uniform(0.2, 1, 3)
    form = Form.BOX if chance(rng, 0.7) else Form.CYLINDER
    yield Part(form, np.zeros(3), np.diag(half_size) @ _UPRIGHT)
    for _ in range(rng.integers(8)):
        centre = half_size * rng.uniform(-1.3, 1.3, 3).clip(-0.9, 0.9)
        yield _box(centre, half_size * rng.uniform(0.05, 0.5, 3), int(rng.integers(3)))


def frame(rng: Rng) -> Parts:
    """Legs, rails and boards, as in a chair, a table or shelves."""
    half_size, radius = rng.uniform((0.3, 0.5, 0.2), 1), log_uniform(rng, 0.015, 0.1)
    form, corners = _bar_form(rng), np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]])
    corners, down = corners * half_size, half_size * (0, 1, 0)
    for corner in corners:
        yield _rod(form, corner - down * rng.choice((1, 1, 0.1)), corner + down, radius)
    for height in rng.uniform(-1, 0.8, rng.integers(1, 6)):
        if chance(rng, 0.5):
            board = half_size * (1, 0, 1) + radius * rng.uniform(0.2, 1)
            yield _box(height * down, board, int(rng.integers(2)))
            continue
        for start, end in pairwise([*corners, corners[0]]):
            if chance(rng, 0.7):
                yield _rod(form, start + height * down, end + height * down, 0.7 * radius)


def grille(rng: Rng) -> Parts:
    """Slats, which others may cross."""
    count, duty = int(rng.integers(3, 12)), rng.uniform(0.15, 0.9)
    thickness = log_uniform(rng, 0.008, 0.06)
    for axis in rng.permutation(2)[: rng.integers(1, 3)]:
        along = np.eye(3)[axis]
        for place in np.linspace(-1, 1, count):
            half_size = np.array([1, 1, thickness]) - along * (1 - duty / count)
            yield _box(place * along, half_size)
        duty = min(duty, rng.uniform(0.15, 0.5))


def row(rng: Rng) -> Parts:
    """Books or boxes, side by side."""
    ends = np.sort(rng.uniform(-1, 1, rng.integers(3, 14)))
    for left, right in pairwise(ends):
        height, depth = rng.uniform(0.25, 0.6, 2)
        half_size = np.array([0.47 * (right - left) + 0.005, height, depth])
        yield _box(np.array([(left + right) / 2, 1 - height, 0]), half_size, int(rng.integers(6)))


def wheel(rng: Rng) -> Parts:
    """A rim with spokes, or a basket."""
    radius, hub = log_uniform(rng, 0.01, 0.05), rng.choice((0.05, rng.uniform(0.5, 0.9)))
    yield from _tube(_ring(32), radius * rng.uniform(1, 5), int(rng.integers(2)))
    back = np.array([0, 0, hub * rng.uniform(0.5, 1.5)])
    yield from _tube(hub * _ring(16) + back, radius)
    for end in _ring(int(rng.integers(3, 20)))[1:]:
        yield _rod(Form.CYLINDER, hub * end + back, end, radius)


def hoses(rng: Rng) -> Parts:
    along = np.linspace(0, 1, 20)[:, None]
    bezier = (1 - along) ** np.arange(3, -1, -1) * along ** np.arange(4) * (1, 3, 3, 1)
    for material in range(rng.integers(1, 4)):
        points = bezier @ rng.uniform(-1.3, 1.3, (4, 3))
        yield from _tube(points, log_uniform(rng, 0.008, 0.08), material)


def heap(rng: Rng, forms: tuple[Form, ...] = tuple(Form), materials: int = 4) -> Parts:
    """Parts at all angles, as in a machine."""
    count = round(log_uniform(rng, 2, 50))
    for _ in range(count):
        half_size = np.exp(rng.normal(0, 0.6, 3)).clip(0, 2) * 0.5 / count**0.3
        half_axes = rotation_matrix(rng.normal(0, rng.choice((0.1, 2)), 3)) * half_size
        form, material = forms[rng.integers(len(forms))], int(rng.integers(materials))
        yield Part(form, rng.normal(0, 0.35, 3), half_axes, material)


def cushion(rng: Rng) -> Parts:
    """Something soft and lumpy."""
    return heap(rng, (Form.ELLIPSOID,), int(rng.integers(1, 3)))


def plant(rng: Rng) -> Parts:
    length = log_uniform(rng, 0.08, 0.35)
    for _, stem in product(range(rng.integers(2, 8)), rng.normal(0, 0.45, (6, 3))):
        half_axes = rotation_matrix(rng.normal(0, 2, 3)) * (length * np.array([1, 0.4, 0.05]))
        yield Part(Form.ELLIPSOID, stem + rng.normal(0, length, 3), half_axes)


_THINGS = (block, frame, grille, row, wheel, hoses, heap, cushion, plant)
_SHARES = np.array([0.22, 0.22, 0.1, 0.08, 0.06, 0.08, 0.12, 0.09, 0.03])


def draw_thing(rng: Rng) -> Parts:
    return _THINGS[rng.choice(len(_THINGS), p=_SHARES)](rng)

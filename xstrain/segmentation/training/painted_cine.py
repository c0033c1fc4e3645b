"""Long-axis cine, for which there are no tracings: random hearts painted into the chests of short-axis images.

Short axes and right-ventricular views are painted too, or a network would tell the view by the brushwork.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from xstrain.schema import ATRIUM, BACKGROUND, CAVITY, MYOCARDIUM, RIGHT_VENTRICLE
from xstrain.segmentation import poses
from xstrain.segmentation.training.augmentation import smooth_noise
from xstrain.segmentation.training.canvas import ORIGIN, SHAPE, Canvas, distance
from xstrain.segmentation.training.examples import Example
from xstrain.segmentation.windows import Window

SPACING = np.array([1.25, 1.25])


class Ventricle(NamedTuple):
    """Its base lies along y = 0 and its apex at negative y. The septum, if any, is on the left."""

    endocardium: np.ndarray  # from the left hinge to the right one
    epicardium: np.ndarray
    length: float
    contraction: float  # 0 at end-diastole, and 1 at a healthy end-systole

    @classmethod
    def drawn(cls, random: Generator, view: str) -> "Ventricle":
        uniform = random.uniform
        contraction = uniform(0, 1) * random.choice([0.1, 1.1])
        length, radius = uniform(72, 108) * (1 - 0.18 * contraction), uniform(20, 34) * (1 - 0.42 * contraction)
        thickness = uniform(5, 10) * (1 + 0.75 * contraction) * random.choice([1, 1.6], p=[0.9, 0.1])
        height = np.sin(np.linspace(0, np.pi / 2, 40))
        sides, walls, apical = [], [], uniform(0.25, 0.8) * min(thickness, 9)
        for sign in (-1, 1):
            hinge, widest = uniform(13, 20) + 4 * (view == "a3c"), uniform(0.15, 0.45)
            belly = radius * uniform(0.85, 1.15)
            taper = (1 - ((height - widest).clip(0) / (1 - widest)) ** uniform(1.5, 2.8)).clip(0) ** uniform(0.45, 0.75)
            width = belly * taper + (hinge - belly) * (1 - height / widest).clip(0) ** 2
            sides.append(np.column_stack([-length * height, sign * width])[::-sign])
            knots = thickness * np.array([uniform(0.15, 0.7), *uniform(0.8, 1.25, 2), uniform(0.55, 1)])
            walls.append(np.interp(height, [0, uniform(0.06, 0.2), 0.45, 0.78, 1], [*knots, apical])[::-sign])
        endocardium, wall = np.concatenate([sides[0], sides[1][1:]]), np.concatenate([walls[0], walls[1][1:]])
        endocardium[:, 1] += random.normal(0, 5) * (endocardium[:, 0] / length) ** 2
        tangents = np.gradient(cv2.GaussianBlur(endocardium, (1, 9), 0, borderType=cv2.BORDER_REPLICATE), axis=0)
        normals = tangents[:, ::-1] * [-1, 1] / np.linalg.norm(tangents, axis=1, keepdims=True)
        wall = cv2.GaussianBlur(wall[:, None], (1, 5), 0, borderType=cv2.BORDER_REPLICATE)
        return cls(endocardium, endocardium + wall * normals, length, contraction)


def painted(random: Generator, view: str, chests: list[Example]) -> Example:
    """A random example of "a4c", "a2c", "a3c", "sax" or "other". `chests` are short-axis slices with a ring of wall."""
    canvas = Canvas(random, _chest(random, chests[random.integers(len(chests))]))
    ventricle = Ventricle.drawn(random, view)
    if view == "sax":
        _short_axis(canvas, ventricle)
    elif view == "other":
        _right_heart_alone(canvas, ventricle)
    else:
        _long_axis(canvas, ventricle, view, chests[random.integers(len(chests))])
    shape = tuple(int(side) for side in SHAPE / SPACING)
    warp = np.indices(shape)[::-1] * SPACING[0] + [2.5 * smooth_noise(random, shape, 7) for _ in "xy"]
    maps = warp.astype(np.float32)
    picture = cv2.remap(cv2.GaussianBlur(canvas.picture, (0, 0), random.uniform(0.55, 1.2)), *maps, cv2.INTER_LINEAR)
    picture = np.abs(picture + random.uniform(0.005, 0.03) * smooth_noise(random, shape, shape[0] * 3 // 4))
    labels = cv2.remap(canvas.labels, *maps, cv2.INTER_NEAREST)
    pose = poses.short_axis(labels[None], SPACING) if view == "sax" else poses.long_axis(labels, SPACING)
    image = (150 * picture).clip(0, 255).astype(np.uint8)
    return Example(
        "cine", view, image[None], labels * (view != "other"), SPACING, poses.whole_image(shape, SPACING), pose
    )


def _chest(random: Generator, example: Example) -> np.ndarray:
    """A real chest, turned at random, with other parts of it in place of its heart."""
    centre = np.argwhere(example.labels > 0).mean(0) * example.spacing
    window = Window.upright(centre, SHAPE[0] * random.uniform(0.85, 1.15)).turned(random.uniform(0, 360))
    image = example.image / np.float32(np.median(example.image[example.labels == CAVITY]))
    chest, heart = (window.cut(part, example.spacing, SHAPE) for part in (image, example.labels > 0))
    hole = (1 - (distance(heart > 0.5) - 8) / 8).clip(0, 1)
    elsewhere = np.roll(chest, random.choice([-1, 1], 2) * random.integers(70, 100, 2), (0, 1))
    return chest + hole * (random.uniform(0.1, 0.7) * elsewhere - chest)


def _surroundings(canvas: Canvas, heart: np.ndarray) -> None:
    """Lung, liver and chest wall against the heart, and epicardial fat with its dark chemical-shift line."""
    random, away = canvas.random, distance(heart)
    rim = np.argwhere((away > 0) & (away < 1.5)) - ORIGIN
    for signal in (0.04, 0.04, random.uniform(0.15, 0.45), random.uniform(0.1, 1)):
        if random.random() < 0.55:
            organ = canvas.ellipse(rim[random.integers(len(rim))], random.uniform(15, 55, 2), random.uniform(0, 180))
            canvas.paint(organ, signal * canvas.texture(0.2, 0.2))
    if random.random() < 0.6:
        outwards = np.array([-1, 0]) + random.normal(0, 0.7, 2)
        outwards /= np.linalg.norm(outwards)
        y, x = np.ogrid[: SHAPE[0], : SHAPE[1]]
        centre = ORIGIN + outwards * ((rim @ outwards).max() - 130)
        beyond = np.hypot(y - centre[0], x - centre[1]) - 130 + 15 * (canvas.texture(0.15, 0.02) - 1)
        layers = np.cumsum(random.uniform([-3, 0, 5, 4], [8, 8, 18, 25]))
        for depth, signal in zip(layers, (canvas.fat, 0.8 * canvas.muscle, canvas.fat, 0.01), strict=True):
            canvas.paint(beyond > depth, signal)
    fat = random.uniform(-2, 5) + random.uniform(1, 5) * smooth_noise(random, SHAPE, 9)
    canvas.paint(away < np.maximum(fat, 0) + random.uniform(0, 2.5), 0.5 * canvas.muscle, share=0.8)
    canvas.paint(away < fat, canvas.fat)
    canvas.paint((away < 1.5) & (fat > 1.5), 0.05, share=random.uniform(0, 1))


def _long_axis(canvas: Canvas, ventricle: Ventricle, view: str, donor: Example) -> None:
    random, uniform, (left, right) = canvas.random, canvas.random.uniform, ventricle.endocardium[[0, -1], 1]
    cavity = canvas.polygon(ventricle.endocardium)
    wall = canvas.polygon([[0, left], *ventricle.epicardium, [0, right]]) & ~cavity
    mitral = np.array([left + (right - left) * uniform(0.4, 0.5) * (view == "a3c"), right])
    depth, width = uniform(13, 26) + 8 * ventricle.contraction, np.ptp(mitral) / 2 + uniform(-2, 9)
    atrium = canvas.ellipse(
        [0.85 * depth, mitral.mean() + random.normal(4 * (view == "a3c"), 3)], [depth, width], random.normal(0, 12)
    )
    atrium |= canvas.polygon(
        [[0, mitral[0]], [0, mitral[1]], [depth, mitral.mean() + 0.8 * width], [depth, mitral.mean() - 0.8 * width]]
    )
    atrium[: int(ORIGIN[0])] = 0
    right_heart, vessels = _beside(canvas, ventricle, view, mitral, depth)
    _surroundings(canvas, cavity | wall | atrium | right_heart | np.bitwise_or.reduce(vessels))
    for hinge in (ventricle.epicardium[0], ventricle.epicardium[-1]):  # fat in the atrioventricular groove
        canvas.paint(canvas.ellipse(hinge * [1, 1.1] + [4, 0], uniform(1, 8, 2)), canvas.fat)
    canvas.labels[cavity > 0], canvas.labels[wall > 0] = CAVITY, MYOCARDIUM
    canvas.chamber(right_heart, uniform(1.5, 4.5), RIGHT_VENTRICLE)
    canvas.trabeculae(canvas.labels == RIGHT_VENTRICLE, random.integers(3, 40), uniform(0.3, 0.9))
    _muscle(canvas, ventricle, cavity, wall)
    if random.random() < 0.45:
        _grafted(canvas, ventricle, donor, view)
    for vessel in vessels:
        canvas.chamber(vessel, uniform(1, 2.5))
    blood = np.median(canvas.picture[cavity > 0])
    canvas.chamber(atrium, uniform(1, 2.5), ATRIUM)
    for _ in range(random.integers(4)):  # pulmonary veins and the appendage
        start = np.array([depth * uniform(0.7, 1.5), mitral.mean()])
        vein = canvas.line(
            [start, np.add(start, [uniform(-5, 22), random.choice([-1, 1]) * (width + uniform(2, 20))])], uniform(6, 13)
        )
        canvas.paint(vein & (canvas.labels == BACKGROUND), canvas.blood())
    valve = canvas.polygon([[-25, left], [-25, right], [18, right], [18, left]]) * (canvas.labels != MYOCARDIUM)
    valve = valve * (canvas.picture > 0.6 * blood).astype(np.float32)  # the pools join without an edge
    pooled = cv2.GaussianBlur(valve * canvas.picture, (0, 0), 6) / (cv2.GaussianBlur(valve, (0, 0), 6) + 1e-6)
    canvas.paint(valve, pooled * canvas.texture(0.03, 0.08))
    shut = random.random() < 0.6
    for hinge in mitral:
        tip = [uniform(-9, 3), mitral.mean()] if shut else [uniform(-22, -8), 0.75 * hinge + 0.25 * mitral.mean()]
        canvas.paint(canvas.line([[0, hinge], tip], uniform(1, 2.3)), canvas.muscle, share=uniform(0, 0.7))


def _beside(
    canvas: Canvas, ventricle: Ventricle, view: str, mitral: np.ndarray, depth: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The right ventricle, and the other chambers and vessels that a view cuts."""
    random, uniform, left = canvas.random, canvas.random.uniform, ventricle.endocardium[0, 1]
    septum = ventricle.epicardium[:40]
    width = uniform(22, 46) * (1 - 0.35 * ventricle.contraction)
    vessels = [canvas.ellipse([2 * depth + uniform(10, 35), random.normal(10, 20)], [uniform(9, 14)] * 2)]  # the aorta
    if view == "a2c":
        side = random.choice([-1, 1])
        vessels += [canvas.ellipse([uniform(8, 45), side * uniform(30, 50)], uniform(4, 13, 2)) for _ in "ab"]
        return np.zeros(SHAPE, np.uint8), vessels
    if view == "a3c":
        root = np.array([-2, (left + mitral[0]) / 2])
        course = root + np.cumsum([[0, 0], [22, uniform(-12, -3)], [uniform(15, 45), uniform(-15, 10)]], axis=0)
        outflow = canvas.ellipse(
            [uniform(-30, -5), septum[10, 1] - 0.15 * width], [uniform(18, 38), 0.5 * width], random.normal(0, 8)
        )
        aorta = canvas.line(course, mitral[0] - left) | canvas.ellipse(
            np.add(course[:2].mean(0), [5, -2]), [13, uniform(12, 17)]
        )
        return outflow & ~aorta, [*vessels, aorta]
    height = np.linspace(0, 1, 20)
    along = -ventricle.length * (uniform(0, 0.1) + uniform(0.65, 0.9) * height)
    inner = np.interp(-along, -septum[:, 0], septum[:, 1])
    free = (
        inner - width * (1 - height ** uniform(1.3, 3)) ** uniform(0.6, 1) + 0.6 * (septum[0, 1] - inner) * (1 - height)
    )
    right_ventricle = canvas.polygon([*np.column_stack([along, inner + 3]), *np.column_stack([along, free])[::-1]])
    radius = uniform(17, 26) + 4 * ventricle.contraction
    right_atrium = canvas.ellipse([0.75 * radius, left - radius - uniform(1, 5)], [radius * uniform(0.9, 1.2), radius])
    inflow = canvas.polygon([[along[0], inner[0]], [along[0], free[0]], [radius / 2, free[0]], [radius / 2, left - 4]])
    return right_ventricle, [*vessels, right_atrium | inflow]


def _muscle(canvas: Canvas, ventricle: Ventricle, cavity: np.ndarray, wall: np.ndarray) -> None:
    """The left ventricle. Its trabeculae and papillary muscles count as cavity, as tracers count them."""
    random, uniform = canvas.random, canvas.random.uniform
    canvas.paint(cavity, canvas.blood(), CAVITY)
    lining = (distance(wall) < uniform(3, 10)) & (cavity > 0)
    lining[int(ORIGIN[0] - 0.2 * ventricle.length) :] = False
    canvas.trabeculae(lining, random.integers(5, 70), uniform(0.25, 0.8))
    for _ in range(random.integers(3)):
        foot = ventricle.endocardium[random.choice([random.integers(12, 22), random.integers(57, 67)])]
        tip = foot * [uniform(0.4, 0.7), uniform(0.2, 0.7)]
        papillary = canvas.line([foot, tip], uniform(3, 8)) & cavity
        canvas.paint(papillary, canvas.muscle, share=uniform(0.2, 0.9))
    canvas.paint(wall, canvas.muscle, MYOCARDIUM)


def _grafted(canvas: Canvas, ventricle: Ventricle, donor: Example, view: str) -> None:
    """Stretch a real short-axis ring over the wall, for the real look of its borders and of what lies around it."""
    middle = np.array([-0.45 * ventricle.length, 0])
    offsets = np.moveaxis(np.indices(SHAPE, np.float32), 0, -1) - (ORIGIN + middle).astype(np.float32)
    reach, bearing = np.hypot(*offsets.T).T, np.arctan2(offsets[..., 1], -offsets[..., 0])
    ours = []
    for line in (ventricle.endocardium - middle, ventricle.epicardium - middle):
        ours.append(np.interp(bearing, np.arctan2(line[:, 1], -line[:, 0]), np.hypot(*line.T), period=2 * np.pi))
    centre, turn = np.argwhere(donor.labels == CAVITY).mean(0), np.linspace(-np.pi, np.pi, 90)
    rays = np.linspace(0, 60, 120)[:, None] * np.stack([np.sin(turn), np.cos(turn)])[:, None] / donor.spacing[0]
    met = cv2.remap(donor.labels, *(rays + centre[:, None, None])[::-1].astype(np.float32), cv2.INTER_NEAREST)
    lateral = np.arctan2(*donor.pose.right)
    course = 0.6 * bearing if view == "a2c" else bearing - np.pi / 2
    angle = lateral + canvas.random.choice([-1, 1]) * course
    inner, outer = (
        np.interp(angle, turn, np.isin(met, inside).sum(0) / 2, period=2 * np.pi)
        for inside in ([CAVITY], [CAVITY, MYOCARDIUM])
    )
    depth = ((reach - ours[0]) / np.maximum(ours[1] - ours[0], 1)).clip(0, 1)
    radius = inner * (reach / ours[0]).clip(0, 1) + (outer - inner) * depth + (reach - ours[1]).clip(0)
    sources = [
        (at + radius * wave(angle) / donor.spacing[0]).astype(np.float32)
        for at, wave in zip(centre, (np.sin, np.cos), strict=True)
    ]
    image = donor.image / np.float32(np.median(donor.image[donor.labels == CAVITY]))
    graft, labels = (
        cv2.remap(image, *sources[::-1], cv2.INTER_LINEAR),
        cv2.remap(donor.labels, *sources[::-1], cv2.INTER_NEAREST),
    )
    share = ((canvas.random.uniform(8, 30) - (reach - ours[1])) / 8).clip(0, 1)
    share *= ((ORIGIN[0] - 3 - np.arange(SHAPE[0])) / 14).clip(0, 1)[:, None]
    if view != "a2c":  # the painted right ventricle has the right shape
        share *= (distance(canvas.labels == RIGHT_VENTRICLE) / 3).clip(0, 1)
    share *= (labels != RIGHT_VENTRICLE) | (reach < ours[1] + 2)
    canvas.picture += cv2.blur(share.astype(np.float32), (3, 3)) * (graft - canvas.picture)


def _short_axis(canvas: Canvas, ventricle: Ventricle) -> None:
    uniform, radius = canvas.random.uniform, np.ptp(ventricle.endocardium[:, 1]) / 2 * canvas.random.uniform(0.6, 1)
    cavity = canvas.ellipse([-20, 0], [radius, radius])
    wall = (distance(cavity) < uniform(5, 10) * (1 + 0.7 * ventricle.contraction)) & (cavity == 0)
    right_ventricle = canvas.ellipse([-20, -1.1 * radius], radius * uniform([1.1, 0.9], [1.7, 1.4]))
    _surroundings(canvas, cavity | wall | right_ventricle)
    canvas.labels[(cavity | wall) > 0] = CAVITY
    canvas.chamber(right_ventricle, uniform(1.5, 4), RIGHT_VENTRICLE)
    canvas.paint(cavity, canvas.blood())
    canvas.trabeculae((distance(wall) < 7) & (cavity > 0), canvas.random.integers(20), 0.8)
    canvas.paint(wall, canvas.muscle, MYOCARDIUM)


def _right_heart_alone(canvas: Canvas, ventricle: Ventricle) -> None:
    """Pools of blood with no thick wall around them, as in views of the right ventricle and the great vessels."""
    random, uniform = canvas.random, canvas.random.uniform
    pool = canvas.polygon(
        ventricle.endocardium * [uniform(0.6, 1), uniform(0.9, 1.5)] @ [[1, random.normal(0, 0.25)], [0, 1]]
    )
    atrium = canvas.ellipse([uniform(5, 20), random.normal(0, 10)], uniform(20, 34, 2))
    vessels = [
        canvas.ellipse(random.normal([25, 0], 22), uniform([10, 9], [35, 16]), uniform(-50, 50))
        for _ in range(random.integers(4))
    ]
    _surroundings(canvas, np.bitwise_or.reduce([pool, atrium, *vessels]))
    canvas.chamber(pool | atrium, uniform(1, 3))
    canvas.trabeculae(pool > 0, random.integers(50), uniform(0.3, 0.9))
    if random.random() < 0.3:  # a wall that the plane only grazes
        canvas.paint(canvas.ellipse([-0.7 * ventricle.length, random.normal(0, 12)], uniform(14, 28, 2)), canvas.muscle)
    for vessel in vessels:
        canvas.chamber(vessel, uniform(1, 3))
    canvas.labels[atrium > 0], canvas.labels[pool > 0] = ATRIUM, CAVITY  # only to pose it

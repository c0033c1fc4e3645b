"""The exact anatomy and strain of a simulated heart. Nothing here uses the code that it is there to check."""

from dataclasses import replace

import numpy as np
import xarray as xr

from xstrain.coordinates import coords_of
from xstrain.grid import Grid
from xstrain.phantom import shape
from xstrain.phantom.chambers import deformation_of
from xstrain.phantom.heart import ATRIAL_KICK, Heart
from xstrain.phantom.kinematics import VentricleDeformation
from xstrain.phantom.views import LEFT_WALLS, View

MARGIN = 12.0  # mm
DENSITY = 1.05  # g/mL
ADULT_LENGTH = 60.0  # mm; shorter hearts scale the default lengths
DIRECTIONS = ("radial", "circumferential", "longitudinal")
_WALLS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
NAMES = (
    *(f"{level} {wall}" for level in ("basal", "mid") for wall in _WALLS),
    *(f"apical {wall}" for wall in ("anterior", "septal", "inferior", "lateral")),
    "apex",
)


def anatomy(view: View) -> xr.Dataset:
    """The anatomy, as `xstrain.anatomy` would give it from perfect labels."""
    heart = view.heart
    scale = 1.0 if heart.length >= ADULT_LENGTH else heart.length / Heart().length
    grid = _around_wall(view, scale * (2.0 if view.name == "3d" else 1.0), scale * MARGIN)
    radial, angle, axial = shape.cylindrical(view.to_heart(grid.nodes()))
    if view.name in LEFT_WALLS:  # on the axis itself, rounding picks any angle
        angle = (LEFT_WALLS[view.name] + 180 * (grid.nodes()[..., 1] > 0)) % 360
    (endocardium, inner), (epicardium, outer) = (shape.surface(radial, axial, *axes) for axes in shape.semi_axes(heart))
    if view.name == "sax":
        endocardium, epicardium = (radial - shape.radius_at(axial, *axes) for axes in shape.semi_axes(heart))
        inner = outer = np.broadcast_to([1.0, 0.0], inner.shape)
    depth = endocardium / (endocardium - epicardium)
    basis = _basis(inner + depth.clip(0, 1)[..., None] * (outer - inner), np.radians(angle)) @ view.axes[view.moving].T
    shown = [0, 1, 2] if view.name == "3d" else [0, 1] if view.name == "sax" else [0, 2]

    step = grid.spacing[-1]
    ventricle = 1.0 if view.name == "sax" else np.clip(0.5 + axial / step, 0, 1)
    cavity, whole = (ventricle * np.clip(0.5 - distance / step, 0, 1) for distance in (endocardium, epicardium))
    fields = {"wall": whole - cavity, "cavity": cavity, "endocardium": endocardium, "epicardium": epicardium}
    fields |= {"depth": depth, "height": axial / heart.length, "angle": angle}
    return xr.Dataset(
        {name: (view.dims, values.astype(np.float32)) for name, values in fields.items()}
        | {"basis": ((*view.dims, "direction", "component"), basis[..., shown, :].astype(np.float32))}
        | {"aha": (view.dims, shape.aha(angle, axial / heart.length))},
        coords_of(grid)
        | {"direction": np.array(DIRECTIONS, object)[shown], "component": np.array(view.dims[view.moving], object)},
        {"view": view.name, "chamber": "lv", "frame": 0, "scale": scale}
        | {f"label_{name}": list(getattr(view.grid, name)) for name in ("origin", "spacing", "shape")},
    )


def stretches(view: View, points: np.ndarray, directions: np.ndarray, time: float) -> np.ndarray:
    """L / L0 of short fibres: points (point, axis) and directions (point, direction, moving axis)."""
    half = np.zeros((*directions.shape[:-1], view.grid.ndim))
    half[..., view.moving] = 1e-3 * view.heart.radius * directions
    ends = view.forward(points[:, None] + np.stack([half, -half]), time)
    return np.linalg.norm(ends[0] - ends[1], axis=-1) / np.linalg.norm(2 * half, axis=-1)


def cavity_volume(heart: Heart, time: float) -> float:
    """In mL: the cone from the middle of the base to the endocardium, summed over small patches."""
    polar, angle = np.meshgrid(np.linspace(0, np.pi / 2, 91), np.linspace(0, 2 * np.pi, 181), indexing="ij")
    unit = np.stack([np.sin(polar) * np.cos(angle), np.sin(polar) * np.sin(angle), np.cos(polar)], axis=-1)
    lining = VentricleDeformation(heart, time).forward(unit * [heart.radius, heart.radius, heart.length])
    lining -= lining[-1, :-1].mean(axis=0)
    a, b, c, d = lining[:-1, :-1], lining[1:, :-1], lining[1:, 1:], lining[:-1, 1:]
    return float((np.cross(c - a, d - b) * (a + b + c + d)).sum() / 24e3)


def twist(heart: Heart, time: float) -> float:
    """Degrees by which the mid-wall turns more in the middle of the apical third than of the basal."""
    axial, angle = np.meshgrid(heart.length * np.array([1, 5]) / 6, np.radians(np.arange(0, 360, 5)), indexing="ij")
    start = np.mean([shape.radius_at(axial, *axes) for axes in shape.semi_axes(heart)], axis=0) * np.exp(1j * angle)
    moved = VentricleDeformation(heart, time).forward(np.stack([start.real, start.imag, axial], axis=-1))
    basal, apical = np.angle((moved[..., 0] + 1j * moved[..., 1]) / start, deg=True).mean(axis=1)
    return float(apical - basal)


def indices(heart: Heart, end_systole: float) -> dict[str, float]:
    """Mass and MAPSE; with `all_chambers`, also the indices of the left atrium and the right ventricle."""
    (radius, length), (outer, longer) = shape.semi_axes(heart)
    annulus = _cartesian(np.array([(radius + outer) / 2]), np.arange(0.0, 360, 5), np.zeros(1))
    found = {
        "mass": DENSITY * 2 / 3 * np.pi * (outer**2 * longer - radius**2 * length) / 1e3,
        "mapse": deformation_of(heart, end_systole).forward(annulus)[:, 2].mean(),
    }
    if heart.all_chambers:
        found |= _atrial_indices(heart, end_systole) | _right_ventricular_indices(heart, end_systole)
    return {name: float(value) for name, value in found.items()}


def _atrial_indices(heart: Heart, end_systole: float) -> dict[str, float]:
    """Strain is that of the wall's midline, in the four-chamber view."""
    turn, half = np.linspace(0, np.pi, 400), heart.thin_wall / 2
    across, depth = heart.radius + half, shape.ATRIAL_LENGTH * heart.length + half
    midline = _cartesian(across * np.cos(turn), np.array([LEFT_WALLS["a4c"]]), -depth * np.sin(turn))
    onset = heart.period * (heart.systole + (1 - heart.systole) * ATRIAL_KICK[0])
    reservoir, contraction = (_line_strain(heart, midline, time) for time in (end_systole, onset))
    least, most = (_volume(heart, shape.TissueType.LEFT_ATRIUM, time) for time in (0, end_systole))
    found = {"lasr": reservoir, "lascd": reservoir - contraction, "lasct": contraction}
    return found | {
        "la_maximum_volume": most,
        "la_minimum_volume": least,
        "la_emptying_fraction": 100 * (1 - least / most),
    }


def _right_ventricular_indices(heart: Heart, end_systole: float) -> dict[str, float]:
    """TAPSE is along the line from the free wall's hinge to its apex, in the four-chamber view."""
    axial, angle = np.linspace(0, 0.98 * shape.RIGHT_VENTRICLE_REACH * heart.length, 400), np.array([LEFT_WALLS["a4c"]])
    midline = _cartesian(np.add(*shape.right_ventricle(heart, angle, axial)) + heart.thin_wall / 2, angle, axial)
    travel, chord = _in_plane(heart, end_systole).forward(midline)[0] - midline[0], midline[-1] - midline[0]
    full, empty = (_volume(heart, shape.TissueType.RIGHT_VENTRICLE, time) for time in (0, end_systole))
    found = {"rvfwls": _line_strain(heart, midline, end_systole), "tapse": travel @ chord / np.linalg.norm(chord)}
    return found | {
        "rv_end_diastolic_volume": full,
        "rv_end_systolic_volume": empty,
        "rv_ejection_fraction": 100 * (1 - empty / full),
    }


def _cartesian(radial: np.ndarray, degrees: np.ndarray, axial: np.ndarray) -> np.ndarray:
    turn = np.radians(degrees)
    return np.stack(np.broadcast_arrays(radial * np.cos(turn), radial * np.sin(turn), axial), axis=-1)


def _in_plane(heart: Heart, time: float) -> VentricleDeformation:
    """The deformation that a long-axis view shows, which is without twist."""
    return deformation_of(replace(heart, twist=0), time)


def _line_strain(heart: Heart, line: np.ndarray, time: float) -> float:
    before, after = (
        np.linalg.norm(np.diff(each, axis=0), axis=1).sum() for each in (line, _in_plane(heart, time).forward(line))
    )
    return float(100 * (after / before - 1))


def _volume(heart: Heart, kind: shape.TissueType, time: float) -> float:
    """In mL: the sum of the deformation's Jacobian determinant over small cells of a tissue."""
    step, reach = heart.radius / 20, 2 * heart.radius + heart.thickness
    across, along = (step * (np.arange(-(count := round(size / step)), count) + 0.5) for size in (reach, heart.length))
    points = np.stack(np.meshgrid(across, across, along), axis=-1)
    points = points[shape.tissue(heart, points) == kind]
    ends = deformation_of(heart, time).forward(
        points + np.multiply.outer([-0.5, 0.5], 1e-3 * step * np.eye(3))[:, :, None]
    )
    return float(np.linalg.det(np.moveaxis(1e3 * (ends[1] - ends[0]), 0, -1)).sum() / 1e3)


def _around_wall(view: View, step: float, margin: float) -> Grid:
    radius, length = shape.semi_axes(view.heart)[1]
    ends = view.from_heart(np.array([[0.0, 0, 0], [0, 0, length]]))
    reach = margin + radius * (1 - np.abs(view.axes[:, 2]))
    grid = Grid.spanning((ends.min(axis=0) - reach)[view.moving], (ends.max(axis=0) + reach)[view.moving], step)
    kept = view.grid.ndim - grid.ndim  # a stack's slices
    return Grid(
        view.grid.origin[:kept] + grid.origin,
        view.grid.spacing[:kept] + grid.spacing,
        view.grid.shape[:kept] + grid.shape,
    )


def _basis(normal: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """(..., direction, 3) in the heart's frame, from normals as (radial, axial)."""
    across, along = np.moveaxis(normal / np.linalg.norm(normal, axis=-1, keepdims=True), -1, 0)
    radial = np.stack([across * np.cos(angle), across * np.sin(angle), along], axis=-1)
    circumferential = np.stack([-np.sin(angle), np.cos(angle), np.zeros_like(angle)], axis=-1)
    return np.stack([radial, circumferential, np.cross(radial, circumferential)], axis=-2)

"""The deformation of a heart whose left atrium and right ventricle move as they do in life.

The left ventricle moves as it would alone. The atrium's roof stays in place while the annulus descends, and its sides
bulge. The right ventricle's free wall closes on the septum, and its base descends farther than the mitral annulus.
Unlike the left ventricle's, these thin walls do not keep their volume exactly.
"""

import numpy as np

from xstrain.phantom import shape
from xstrain.phantom.heart import Heart, ramp
from xstrain.phantom.kinematics import VentricleDeformation

# Each is a multiple of the left ventricle's shortening, so that a weak heart is weak throughout.
ATRIAL_BULGE = 1.7  # of the longitudinal: the share by which the atrium widens
RIGHT_SQUEEZE = 1.3  # of the circumferential: the share of its width that the right ventricle loses
RIGHT_DESCENT = 0.3  # of the longitudinal: the further descent of the tricuspid annulus, as a share of the long axis
_NEWTON_STEPS, _TOLERANCE, _DELTA = 30, 1e-5, 1e-5  # the last two are shares of the cavity's radius


def deformation_of(heart: Heart, time: float) -> VentricleDeformation:
    """From end-diastole to one instant."""
    return (HeartDeformation if heart.all_chambers else VentricleDeformation)(heart, time)


class HeartDeformation(VentricleDeformation):
    """From end-diastole to one instant, for all chambers."""

    def forward(self, points: np.ndarray) -> np.ndarray:
        points = self._right_ventricle(points)
        height = np.minimum(points[..., 2:], 0) / (shape.ATRIAL_LENGTH * self.heart.length)  # −1 at the atrium's roof
        on_ventricle = np.concatenate([points[..., :2], np.maximum(points[..., 2:], 0)], axis=-1)
        step = super().forward(on_ventricle) - on_ventricle

        across, free = points[..., :2], ramp(height, 0, -0.5)
        within = self.heart.radius**2 / np.maximum((across**2).sum(axis=-1, keepdims=True), self.heart.radius**2)
        bulge = ATRIAL_BULGE * self.heart.longitudinal * self.contraction * within * across
        sideways, along = (1 - free) * step[..., :2] + free * bulge, step[..., 2:] * np.maximum(1 + height, 0)
        return points + np.concatenate([sideways, along], axis=-1)

    def backward(self, points: np.ndarray) -> np.ndarray:
        """By Newton's method, from the left ventricle's own inverse, which is exact within it."""
        targets, size = points.reshape(-1, 3).astype(float), self.heart.radius
        found = super().backward(targets)
        atrial = targets[:, 2] < self.descent
        found[atrial] = targets[atrial] - [0, 0, self.descent / 2]
        pending = np.arange(len(found))
        for _ in range(_NEWTON_STEPS):
            reached = self.forward(found[pending])
            off = np.abs(reached - targets[pending]).max(axis=-1) > _TOLERANCE * size
            pending, reached = pending[off], reached[off]
            if not len(pending):
                break
            nudged = self.forward(found[pending] + _DELTA * size * np.eye(3)[:, None])
            jacobian = np.moveaxis(nudged - reached, 0, -1) / (_DELTA * size)
            step = np.linalg.solve(jacobian, (targets[pending] - reached)[..., None])[..., 0]
            found[pending] += step.clip(-size / 4, size / 4)
        return found.reshape(points.shape).astype(points.dtype)

    def _right_ventricle(self, points: np.ndarray) -> np.ndarray:
        """The part of its motion that the left ventricle does not give it."""
        heart, (radial, angle, axial) = self.heart, shape.cylindrical(points)
        septum, width = shape.right_ventricle(heart, angle, axial)
        squeeze = min(RIGHT_SQUEEZE * heart.circumferential, 0.7) * ramp(axial / heart.length, -0.3, 0)
        inwards = squeeze * np.clip(radial - septum, 0, width) / np.maximum(radial, 1e-9)
        beyond = (radial - heart.radius - heart.thickness) / (shape.RIGHT_VENTRICLE_WIDTH * heart.radius)
        descent = RIGHT_DESCENT * heart.longitudinal * ramp(beyond, 0, 1) * shape.crescent(angle)
        step = [
            -inwards * points[..., 0],
            -inwards * points[..., 1],
            descent * (heart.length - axial).clip(0, heart.length),
        ]
        return points + self.contraction * np.stack(step, axis=-1)

"""Find the shell's step from one frame to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xstrain.grid import Grid
from xstrain.kernels import shell
from xstrain.kernels.patches import Noise
from xstrain.registration.shell.lattice import FILLED, Lattice
from xstrain.registration.shell.pictures import Level, Picture, exposure
from xstrain.registration.shell.prior import Prior
from xstrain.registration.shell.probe import Lining, Probe

LINED = 1  # the level at which the lining is seen: the coarsest blurs it into the wall, and the finest is mostly noise
_TINY = 1e-6


class Step(NamedTuple):
    """A fitted step."""

    coefficients: np.ndarray
    match: np.ndarray  # (2, patch): the share in view, and the correlation
    confidence: float  # how much the images weighed against the prior

    @property
    def support(self) -> np.ndarray:
        """How far the images bear out the step at each patch, from 0 to 1."""
        in_view, correlation = self.match
        return in_view * correlation.clip(0)


class Shell:
    """A thick surface that can be carried from frame to frame.

    On `grid`, `wall` is the share of each cell that is solid, `seen` the share whose image moves with the solid,
    and `normals` point through its thickness. The image in `lining` moves with it too, unless that is blood.
    `clear` is how much the images count at each place, whichever patch is there.
    """

    def __init__(
        self,
        grid: Grid,
        wall: np.ndarray,
        seen: np.ndarray,
        normals: np.ndarray,
        prior: Prior,
        noise: Noise,
        levels: Sequence[Level],
        lining: np.ndarray | None = None,
        clear: np.ndarray | None = None,
    ) -> None:
        body = np.maximum(wall, seen)
        self.lattice = lattice = Lattice(grid, body if lining is None else body + lining, prior.knots)
        self.wall, self.seen = lattice.tiled(wall)[lattice.kept], lattice.tiled(seen)[lattice.kept]
        self._prior = prior
        self.material = prior.material(lattice, self.wall, self.seen, lattice.tiled(normals))
        self._firm = lattice.tiled(body)[lattice.kept] > FILLED
        self._probes = [Probe(lattice, self._firm, seen, level, noise) for level in levels]
        self._lining = None if lining is None else Lining(lattice, lining, levels[LINED], noise)
        self._clear = clear
        fine = 1 + sum(level.in_plane for level in levels)  # the last level that sees along every axis, and any after
        self.coarse, self.fine = slice(-fine), slice(-fine, None)

        self._rest = np.zeros((1 + lattice.axes, lattice.axes, len(lattice.centres)), np.float32)
        self._rest[0], self._rest[1:] = lattice.centres.T, np.eye(lattice.axes)[..., None]

    def still(self) -> np.ndarray:
        """The coefficients that move nothing."""
        return np.zeros(self.lattice.unknowns, np.float32)

    def pose(self, coefficients: np.ndarray) -> np.ndarray:
        """Where each patch is, and how it is stretched."""
        return self._rest + shell.evaluate(self.lattice.basis, coefficients)

    def distance(self, coefficients: np.ndarray, weights: np.ndarray) -> float:
        """How far coefficients move the wall, as a weighted root mean square."""
        squares = np.square(shell.evaluate(self.lattice.basis, coefficients)[0]).sum(axis=0)
        return float((self.wall * squares) @ weights / (self.wall @ weights + _TINY)) ** 0.5

    def extended(self, coefficients: np.ndarray) -> np.ndarray:
        """Coefficients (time, unknown) for the whole of `lattice.spline`. The lining may be crushed, and is let go."""
        return self.lattice.extended(coefficients, self._firm)

    def register(
        self, fixed: list[Picture], moving: list[Picture], start: np.ndarray, step: np.ndarray, levels: slice
    ) -> Step:
        """Improve `step`, by which the shell moves on from `start`, where it lies in the fixed frame."""
        pose, light = self.pose(start), exposure(fixed[0], moving[0])
        lining = self._lining and self._lining.between(fixed[LINED], moving[LINED], pose, light)
        clear = np.float32(1) if self._clear is None else self.lattice.grid.sample(self._clear, pose[0].T)
        for number, probe in list(enumerate(self._probes))[levels]:
            held = probe.sample(fixed[number], pose, light)
            for _ in range(probe.level.iterations):
                jet = shell.evaluate(self.lattice.basis, step)
                moved = pose + jet
                system, match = probe.compare(held, moving[number], moved)
                if lining and number >= LINED:
                    system += probe.density * lining(moved)
                confidence = probe.confidence(match)
                step = self.improved(pose + 0.5 * jet, clear * system, step, probe.level.gradients, confidence)
        match[0] /= probe.cubes
        return Step(step, match, confidence)

    def improved(
        self, pose: np.ndarray, system: np.ndarray, step: np.ndarray, gradients: int, confidence: float = 1.0
    ) -> np.ndarray:
        """A step that better balances the prior against the patches' equations, which were taken at `pose`."""
        return shell.descend(self.lattice.basis, self.material, pose, system, step, gradients, confidence)

    def carried(self, step: np.ndarray, start: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """Where the shell goes from `actual`, given the step that was measured from `start`, close by."""
        basis = self.lattice.basis
        offset = shell.evaluate(basis, actual - start)[0]
        back = (shell.inverted(self.pose(start + 0.5 * step)) * offset).sum(axis=1)
        forces = np.zeros_like(self._rest)
        change = (shell.evaluate(basis, step)[1:] * back[:, None]).sum(axis=0)
        forces[0] = self._prior.expected(self.material.normals, change) * self.wall
        shift = shell.solve(self.material.factor, self.material.lengths, shell.adjoint(basis, forces, len(step)))
        return actual + step + shift

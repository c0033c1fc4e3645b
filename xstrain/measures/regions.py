"""Weighted means over the segments of one layer of the wall."""

import numpy as np
import xarray as xr
from scipy import sparse

from xstrain.coordinates import grid_of
from xstrain.geometry import segment_map, segment_names
from xstrain.geometry.terms import LAYERS
from xstrain.grid import Grid
from xstrain.measures import uncertainty
from xstrain.measures.differences import DeformationGradient
from xstrain.measures.frames import at_nodes, grid_dims, on_grid
from xstrain.schema import chamber_of


class Regions:
    """The nodes of a layer, grouped by a number at each node. Nodes numbered 0 are left out."""

    def __init__(self, anatomy: xr.Dataset, numbering: xr.DataArray | None = None, layer: str = "wall") -> None:
        self.anatomy, self._layer = anatomy, layer
        self._model: int | None = None
        nodes, weights = _layer_weights(anatomy, LAYERS[layer])
        numbers = np.ones(len(nodes)) if numbering is None else at_nodes(anatomy, numbering.variable, nodes)
        kept = (numbers > 0) & (weights > 0)
        if not kept.any():
            raise ValueError("This part of the motion holds no wall.")
        self.nodes, self.node_weights = nodes[kept], weights[kept].astype(float)
        self.numbers, groups = np.unique(numbers[kept].astype(int), return_inverse=True)
        self.measured = self["measured"].astype(bool) if "measured" in anatomy else np.ones(len(groups), bool)

        total = np.bincount(groups, self.node_weights)
        self.weight = total / total.sum()
        quality = self["quality"] if "quality" in anatomy else np.nan
        self.quality = np.bincount(groups, self.node_weights * quality) / total
        self.coverage = np.bincount(groups, self.node_weights * self.measured) / total

        def means(members: np.ndarray, sums: np.ndarray) -> sparse.csr_array:
            shares = self.node_weights[members] / sums[groups[members]]
            return sparse.csr_array((shares, (groups[members], members)), (len(total), len(groups)))

        self._whole = means(np.arange(len(groups)), total)
        self._seen = self._whole if self.measured.all() else means(np.flatnonzero(self.measured), total * self.coverage)

    @classmethod
    def of_model(cls, anatomy: xr.Dataset, model: int | None, layer: str = "wall") -> "Regions":
        """The segments of an AHA model, or for None the undivided wall."""
        regions = cls(anatomy, None if model is None else segment_map(anatomy, model), layer)
        regions._model = model
        return regions

    def __getitem__(self, name: str) -> np.ndarray:
        """A variable of the anatomy at the nodes, as (..., node)."""
        return at_nodes(self.anatomy, name, self.nodes)

    def deformation(self) -> DeformationGradient:
        """What takes F at the nodes from a frame."""
        shape = tuple(self.anatomy.sizes[dim] for dim in grid_dims(self.anatomy))
        return DeformationGradient(shape, grid_of(self.anatomy).axes(), self.nodes)

    def basis(self) -> np.ndarray:
        """The wall's directions (direction, component, node). In a surface, they are turned to lie along that one.

        Where the wall's borders are not parallel, thickening would otherwise leak into their strain.
        """
        basis, depth = self["basis"], LAYERS[self._layer]
        if depth is None:
            return basis
        radial = basis[self.anatomy.indexes["direction"].get_loc("radial")]
        normal = self.deformation().of_scalar(_distance(self.anatomy, depth))
        normal = np.nan_to_num(normal / np.linalg.norm(normal, axis=0))
        halfway = (radial + normal) / np.linalg.norm(radial + normal, axis=0)
        for mirror in (radial, halfway):  # two reflections make the least rotation from `radial` to `normal`
            basis = basis - 2 * mirror * (basis * mirror).sum(axis=1, keepdims=True)
        return basis

    def mean(self, values: np.ndarray) -> np.ndarray:
        """From (node, ...) to (segment, ...), over the measured nodes. A segment with too few of them is NaN."""
        means = self._seen @ values
        means[self.coverage < uncertainty.MIN_COVERAGE] = np.nan
        return means

    def whole_mean(self, values: np.ndarray) -> np.ndarray:
        """From (node, ...) to (segment, ...), over every node. Those that hold NaN take the mean of the others."""
        means = self._whole @ values
        if np.isnan(means).any():
            known = np.isfinite(values)
            overall = self.node_weights @ np.where(known, values, 0) / (self.node_weights @ known).clip(1e-12)
            means = self._whole @ np.where(known, values, np.where(known.any(axis=0), overall, np.nan))
        return means

    def table(self, measured: dict[str, xr.Variable], **attrs: str) -> xr.Dataset:
        """Measured variables, with what is known of each segment apart from its motion."""
        known = {"quality": self.quality, "coverage": self.coverage, "weight": self.weight}
        described = {name: xr.Variable("segment", values, {"units": "1"}) for name, values in known.items()}
        if self._model is None:
            return xr.Dataset(measured | described, {"segment": self.numbers}, {"layer": self._layer} | attrs)
        names = segment_names(self._model, chamber_of(self.anatomy).name)
        labels = np.array([names[number] for number in self.numbers], object)
        coords = {"segment": self.numbers, "segment_name": ("segment", labels)}
        return xr.Dataset(measured | described, coords, {"layer": self._layer, "model": self._model} | attrs)


class NearNodes:
    """Interpolates a field at points that lie at given offsets from nodes, and in a stack within the node's slice."""

    def __init__(self, anatomy: xr.Dataset, nodes: np.ndarray, offsets: np.ndarray) -> None:
        """`offsets` are (..., node, component), in mm."""
        grid = grid_of(anatomy)
        slices, within = np.divmod(nodes, np.prod(grid.shape))
        indices = np.stack(np.unravel_index(within, grid.shape), axis=-1) + offsets / grid.spacing
        indices = indices.clip(0, np.subtract(grid.shape, 1.01))
        indices[..., 0] += slices * grid.shape[0]  # a stack's slices are laid one below the other
        shape = (anatomy.variables["wall"].size // int(np.prod(grid.shape[1:])), *grid.shape[1:])
        self._grid, self._indices = Grid((0.0,) * grid.ndim, (1.0,) * grid.ndim, shape), indices

    def __call__(self, field: np.ndarray) -> np.ndarray:
        """From (every node, *channels) to (..., node, *channels)."""
        return self._grid.sample(field.reshape(*self._grid.shape, *field.shape[1:]), self._indices)


def _distance(anatomy: xr.Dataset, depth: float) -> np.ndarray:
    """At every node, the signed distance from the surface at `depth`."""
    return ((1 - depth) * on_grid(anatomy, "endocardium") + depth * on_grid(anatomy, "epicardium")).ravel()


def _layer_weights(anatomy: xr.Dataset, depth: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Flat indices of nodes, and how much of the wall, or of the surface at `depth`, each stands for."""
    wall = on_grid(anatomy, "wall").ravel()
    if depth is None:
        nodes = np.flatnonzero(wall > 0)
        return nodes, wall[nodes]

    distance, reach = np.abs(_distance(anatomy, depth)), max(grid_of(anatomy).spacing)
    nodes = np.flatnonzero(distance < reach)
    # The distances run on past the base, so a node counts only as far as there is wall level with it.
    radial = at_nodes(anatomy, "basis", nodes)[anatomy.indexes["direction"].get_loc("radial")]
    to_midwall = np.nan_to_num(-_distance(anatomy, 0.5)[nodes] * radial).T
    return nodes, (1 - distance[nodes] / reach) * NearNodes(anatomy, nodes, to_midwall)(wall)

"""Weighted means over the segments of one layer of the wall."""

import numpy as np
import xarray as xr
from scipy import sparse

from xstrain.coordinates import grid_of, space_dims
from xstrain.geometry import segment_map, segment_names
from xstrain.geometry.terms import LAYERS
from xstrain.measures import trust
from xstrain.measures.differences import Deformation
from xstrain.measures.frames import at_nodes, grid_dims


class Regions:
    """The measured nodes of a layer, grouped by a number at each node. Nodes numbered 0 are left out."""

    def __init__(self, still: xr.Dataset, numbering: xr.DataArray | None = None, layer: str = "wall") -> None:
        self.still, self._layer = still, layer
        self._model: int | None = None
        weights = _layer_weights(still, LAYERS[layer]).ravel()
        nodes = np.flatnonzero(weights > 0)
        numbers = np.ones(len(nodes))
        if numbering is not None:
            numbers = at_nodes(still.assign(number=numbering), "number", nodes)
            nodes, numbers = nodes[numbers > 0], numbers[numbers > 0]
        if not len(nodes):
            raise ValueError("This part of the motion holds no wall.")
        self.numbers, groups = np.unique(numbers.astype(int), return_inverse=True)
        weights = weights[nodes].astype(float)
        quality = at_nodes(still, "quality", nodes) if "quality" in still else np.nan
        measured = at_nodes(still, "measured", nodes).astype(bool) if "measured" in still else weights > 0

        total = np.bincount(groups, weights)
        self.weight = total / total.sum()
        self.quality = np.bincount(groups, weights * quality) / total
        self.coverage = np.bincount(groups, weights * measured) / total
        self.nodes, groups, weights = nodes[measured], groups[measured], weights[measured]
        shares = weights / (total * self.coverage)[groups]
        self._means = sparse.csr_array((shares, (groups, np.arange(len(groups)))), (len(total), len(groups)))

    @classmethod
    def of_model(cls, still: xr.Dataset, model: int | None, layer: str = "wall") -> "Regions":
        """The segments of an AHA model, or for None the undivided wall."""
        regions = cls(still, None if model is None else segment_map(still, model), layer)
        regions._model = model
        return regions

    def __getitem__(self, name: str) -> np.ndarray:
        """A variable of the anatomy at the nodes, as (..., node)."""
        return at_nodes(self.still, name, self.nodes)

    def deformation(self) -> Deformation:
        """What takes F at the nodes from a frame."""
        shape = tuple(self.still.sizes[dim] for dim in grid_dims(self.still))
        return Deformation(shape, grid_of(self.still).axes(), self.nodes)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """From (node) to (segment). A segment with too little measured wall is NaN."""
        return np.where(self.coverage >= trust.ENOUGH, self._means @ values, np.nan)

    def table(self, measured: dict[str, xr.Variable]) -> xr.Dataset:
        """Measured variables, with what is known of each segment apart from its motion."""
        known = {"quality": self.quality, "coverage": self.coverage, "weight": self.weight}
        described = {name: xr.Variable("segment", values, {"units": "1"}) for name, values in known.items()}
        table = xr.Dataset(measured | described, {"segment": self.numbers}, {"layer": self._layer})
        if self._model is None:
            return table
        names = segment_names(self._model, self.still.attrs.get("chamber", "lv"))
        labels = np.array([names[number] for number in self.numbers], object)
        return table.assign_coords(segment_name=("segment", labels)).assign_attrs(model=self._model)


def _layer_weights(still: xr.Dataset, depth: float | None) -> np.ndarray:
    """How much of the wall, or of the surface at `depth`, each node stands for."""
    dims = grid_dims(still)
    wall = still["wall"].transpose(*dims).values
    if depth is None:
        return wall
    if dims != list(space_dims(still)):
        return np.stack([_layer_weights(still.isel(z=z), depth) for z in range(len(wall))])

    grid = grid_of(still)
    inner, outer = (still[name].transpose(*dims).values for name in ("endocardium", "epicardium"))
    distance = (1 - depth) * inner + depth * outer
    reach = max(grid.spacing)
    near = np.abs(distance) < reach
    # The distances run on past the base, so a node counts only as far as there is wall level with it.
    radial = still["basis"].sel(direction="radial").transpose(*dims, "component").values[near]
    middle = grid.nodes()[near] - (inner + outer)[near][:, None] / 2 * radial
    weights = np.zeros(wall.shape)
    weights[near] = (1 - np.abs(distance[near]) / reach) * grid.sample(wall, middle)
    return weights

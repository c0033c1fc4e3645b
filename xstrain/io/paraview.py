"""The moving wall for ParaView, in VTK's XML formats."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import xarray as xr

from xstrain import measures
from xstrain.coordinates import DIRECTIONS, space_dims, volume_grid
from xstrain.grid import Grid
from xstrain.io.alignment import pose
from xstrain.io.atomic import drafts
from xstrain.io.exports import one_motion, vectors
from xstrain.io.formats import Source

VTK_QUAD, VTK_HEXAHEDRON = 9, 12
SQUARE = [(0, 0), (0, 1), (1, 1), (1, 0)]  # y, x: in VTK's order
MAPS = ("aha", "depth", "quality", "measured")


def to_paraview(motion: xr.Dataset, path: Source, *, overwrite: bool = False) -> Path:
    """Write the wall at every frame: a .pvd file to open, and a .vtu file beside it for each frame.

    Each node that is mostly wall is a cell, with its strains in percent and its segment. Points are in LPS mm.

    Parameters
    ----------
    motion
        One subject's.
    path
        Ending in .pvd.
    overwrite
        Whether to replace files that are there.

    Returns
    -------
    pathlib.Path
        The .pvd file.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "sax", frames=2).motion
    >>> sorted(path.name for path in to_paraview(motion, "wall.pvd").parent.iterdir())
    ['wall.pvd', 'wall_000.vtu', 'wall_001.vtu']
    """
    path = Path(path).expanduser()
    if path.suffix != ".pvd":
        raise ValueError(f"{path.name} must end in .pvd.")
    motion = one_motion(motion)
    frames = [path.with_name(f"{path.stem}_{index:03d}.vtu") for index in range(motion.sizes["time"])]
    with drafts([*frames, path], overwrite) as (*meshes, index):
        motion, grid, placement = motion.compute(), volume_grid(motion), pose(motion)
        shown = (motion["wall"] >= 0.5 if "wall" in motion else motion["measured"]).values.reshape(grid.shape)
        corners, cells = _mesh(shown, solid=len(space_dims(motion)) == 3)
        if cells.shape[1] == 8 and np.linalg.det(placement) < 0:  # mirrored cells would have negative volumes
            cells = np.roll(cells, 4, axis=1)
        start = grid.position(corners)[:, ::-1] @ placement[:3, :3].T + placement[:3, 3]
        maps = {name: motion[name].values.reshape(grid.shape)[shown] for name in MAPS if name in motion}
        collection = Element("Collection")
        for frame, (field, mesh) in enumerate(zip(vectors(motion), meshes, strict=True)):
            tensor = measures.tensor(motion.isel(time=[frame]))
            strains = {name: tensor[name].values.reshape(grid.shape)[shown] for name in DIRECTIONS if name in tensor}
            moves = _at(corners, field) @ placement[:3, :3].T
            _write(mesh, _piece(start + moves, cells, moves, strains | maps))
            SubElement(collection, "DataSet", timestep=repr(float(motion["time"][frame])), file=mesh.name)
        _write(index, collection)
    return path


def _mesh(shown: np.ndarray, solid: bool) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the cells around the shown nodes, as fractional indices, and each cell's corners."""
    offsets = np.array([(z, *corner) for z in range(1 + solid) for corner in SQUARE])
    corners, cells = np.unique((np.argwhere(shown)[:, None] + offsets).reshape(-1, 3), axis=0, return_inverse=True)
    return corners - [0.5 * solid, 0.5, 0.5], cells.reshape(-1, len(offsets))


def _at(indices: np.ndarray, field: np.ndarray) -> np.ndarray:
    if len(field) == 1:
        indices, field = indices[:, 1:], field[0]
    ndim = indices.shape[1]
    return Grid((0.0,) * ndim, (1.0,) * ndim, field.shape[:ndim]).sample(field, indices)


def _piece(points: np.ndarray, cells: np.ndarray, moves: np.ndarray, values: Mapping[str, np.ndarray]) -> Element:
    count, size = cells.shape
    mesh = Element("UnstructuredGrid")
    piece = SubElement(mesh, "Piece", NumberOfPoints=str(len(points)), NumberOfCells=str(count))
    kinds = np.full(count, VTK_HEXAHEDRON if size == 8 else VTK_QUAD)
    sections: dict[str, Mapping[str, np.ndarray]] = {
        "Points": {"points": points},
        "Cells": {"connectivity": cells.ravel(), "offsets": size * np.arange(1, count + 1), "types": kinds},
        "PointData": {"displacement": moves},
        "CellData": values,
    }
    for section, arrays in sections.items():
        parent = SubElement(piece, section)
        for name, array in arrays.items():
            kind, dtype = ("Float32", "<f4") if array.dtype.kind == "f" else ("Int32", "<i4")
            kind, dtype = ("UInt8", "u1") if name == "types" else (kind, dtype)
            content, width = array.astype(dtype).tobytes(), str(array.shape[1] if array.ndim > 1 else 1)
            element = SubElement(parent, "DataArray", Name=name, type=kind, NumberOfComponents=width, format="binary")
            element.text = b64encode(len(content).to_bytes(4, "little") + content).decode()
    return mesh


def _write(path: Path, content: Element) -> None:
    root = Element("VTKFile", type=content.tag, version="0.1", byte_order="LittleEndian")
    root.append(content)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)

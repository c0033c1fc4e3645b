"""What other programs make of the exports."""

import csv
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scanners
import SimpleITK as sitk
import xarray as xr
from scanners import OBLIQUE
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import VTK_HEXAHEDRON, VTK_QUAD
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import xstrain
from xstrain.io import to_csv
from xstrain.phantom import simulate

GRADIENT = np.array([[0.05, -0.1, 0.02], [0.08, -0.04, 0.0], [-0.03, 0.06, 0.1]])


def stretched(sequence, moving):
    """A motion over a sequence that takes each voxel at frame 1 to a place that is known in indices."""
    grid = sequence.isel(time=slice(2))
    dims = [dim for dim in "xyz" if dim in moving]
    places = xr.concat(xr.broadcast(*(grid[dim] for dim in dims)), "c", coords="minimal").rename(None)
    moves = xr.dot(xr.DataArray(GRADIENT[: len(dims), : len(dims)], dims=("component", "c")), places)
    field = (xr.DataArray([0, 1], {"time": grid["time"]}) * moves).broadcast_like(grid)
    return xr.Dataset({"displacement": field}, {"component": dims}, sequence.attrs)


@pytest.mark.parametrize("ending", [".nrrd", ".mha", ".nii.gz"])
@pytest.mark.parametrize("moving", ["xyz", "xy"])
@pytest.mark.parametrize("axes", [OBLIQUE, OBLIQUE * [1, 1, -1], np.diag([-1.0, -1, 1])])
def test_itk_moves_the_files_own_voxels(tmp_path, stack, ending, moving, axes):
    spacing = np.array([4, 1.5, 1.25])
    sequence = xstrain.open_sequence(scanners.nifti(tmp_path / "cine.nii", stack, spacing, 0.05, axes))
    motion = stretched(sequence, moving).isel(x=slice(3, None), y=slice(None, None, -1))
    paths = motion.strain.to_itk(tmp_path / f"field{ending}")
    assert [path.name for path in paths] == [f"field_000{ending}", f"field_001{ending}"]
    picture = sitk.ReadImage(tmp_path / "cine.nii")[..., 0]
    transform = sitk.DisplacementFieldTransform(sitk.ReadImage(paths[1], sitk.sitkVectorFloat64))
    for index in np.array([[5, 4, 1], [17, 12, 3.0]]):
        moved = transform.TransformPoint(picture.TransformContinuousIndexToPhysicalPoint(index))
        wanted, count = index * spacing[::-1], len(moving)
        wanted[:count] += GRADIENT[:count, :count] @ wanted[:count]
        found = picture.TransformPhysicalPointToContinuousIndex(moved) * spacing[::-1]
        np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("flat", [False, True])
def test_resampling_through_a_tracked_field_undoes_the_beat(tmp_path, flat):
    phantom = simulate("cine", "sax", frames=6, coverage="systole")
    frames, drawn = phantom.sequence.values, [phantom.labels_at(frame).values for frame in (0, 5)]
    if flat:
        path = scanners.itk(tmp_path / "cine.mha", frames, (0.05, 1.4, 1.4))
    else:
        path = scanners.nifti(tmp_path / "cine.nii", frames[:, None], np.array([8, 1.4, 1.4]), 0.05)
    sequence = xstrain.open_sequence(path, "cine")
    motion = sequence.strain.track(xstrain.anatomy(xstrain.open_labels(drawn[0], sequence), view="sax"))
    (field,) = motion.strain.to_itk(tmp_path / "field.nrrd", frame=5, flat=flat)
    systole = sitk.GetImageFromArray(drawn[1] if flat else drawn[1][None])
    systole.CopyInformation(sitk.ReadImage(path)[..., 5])
    transform = sitk.DisplacementFieldTransform(sitk.ReadImage(field))
    undone = sitk.GetArrayFromImage(sitk.Resample(systole, transform, sitk.sitkNearestNeighbor)).squeeze()

    def dice(labels):
        return 2 * np.sum((labels == 2) & (drawn[0] == 2)) / (np.sum(labels == 2) + np.sum(drawn[0] == 2))

    assert dice(drawn[1]) < 0.7
    assert dice(undone) > 0.87


def test_untracked_slices_spoil_no_export(tmp_path):
    motion = simulate("cine", "sax", frames=2, slices=3).motion.copy(deep=True)
    motion["displacement"][:, 2], motion["wall"][2] = np.nan, 0
    field = sitk.GetArrayFromImage(sitk.ReadImage(motion.strain.to_itk(tmp_path / "a.mha")[1]))
    assert field.any(axis=(1, 2, 3)).tolist() == [True, True, False]
    motion.strain.to_paraview(tmp_path / "a.pvd")
    assert all(np.isfinite(values).all() for values in arrays(tmp_path / "a_001.vtu").values())


def test_fields_need_millimetres(tmp_path, loop):
    with pytest.raises(ValueError, match="spacing="):
        stretched(xstrain.open_sequence(loop), "xy").strain.to_itk(tmp_path / "field.nrrd")
    assert not list(tmp_path.iterdir())


def arrays(path):
    """A mesh as VTK's own reader gives it."""
    reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    reader.Update()
    mesh = reader.GetOutput()
    named = [
        data.GetArray(n) for data in (mesh.GetPointData(), mesh.GetCellData()) for n in range(data.GetNumberOfArrays())
    ]
    found = {array.GetName(): array for array in named}
    found |= {"points": mesh.GetPoints().GetData(), "connectivity": mesh.GetCells().GetConnectivityArray()}
    types = np.array([mesh.GetCellType(n) for n in range(mesh.GetNumberOfCells())])
    return {name: vtk_to_numpy(array).copy() for name, array in found.items()} | {"types": types}


@pytest.mark.parametrize("options", [{"view": "3d"}, {"view": "a4c"}, {"view": "sax", "slices": 3}])
def test_paraview_cells_move_with_the_wall(tmp_path, options):
    phantom = simulate("cine", frames=2, coverage="systole", **options)
    pose = np.eye(4)
    pose[:3] = np.column_stack([OBLIQUE * [1, 1, -1], scanners.CORNER])
    index = phantom.motion.assign_attrs(patient_affine=pose.ravel().tolist()).strain.to_paraview(tmp_path / "wall.pvd")
    listed = list(ElementTree.parse(index).iter("DataSet"))
    assert [float(entry.get("timestep")) for entry in listed] == phantom.times.tolist()
    start, end = (arrays(tmp_path / entry.get("file")) for entry in listed)
    cells = start["connectivity"].reshape(len(start["types"]), -1)
    places = [(mesh["points"].reshape(-1, 3) - pose[:3, 3]) @ pose[:3, :3] for mesh in (start, end)]
    dims = list(phantom.view.dims)
    before, after = (place[cells].mean(axis=1)[:, ::-1][:, -len(dims) :] for place in places)
    truth = phantom.follow(xr.DataArray(before, {"component": dims}, ("point", "component")))[1]
    np.testing.assert_allclose(after, truth, atol=0.3)
    assert len(cells) == (phantom.motion["wall"] >= 0.5).sum()
    assert set(start["types"]) == {VTK_HEXAHEDRON if options["view"] == "3d" else VTK_QUAD}
    np.testing.assert_allclose(end["points"] - start["points"], end["displacement"], atol=1e-3)
    assert np.abs(start["radial"]).max() < 0.01
    assert end["radial"].mean() == pytest.approx(float(phantom.segments["radial"][1].mean()), abs=5)
    if options["view"] == "3d":
        corners = start["points"].reshape(-1, 3)[cells]
        assert (np.linalg.det(corners[:, [1, 3, 4]] - corners[:, :1]) > 0).all()


@pytest.fixture(scope="module")
def motion():
    return simulate("cine", "a4c", frames=12).motion


def test_segments_are_tidy_and_exact(tmp_path, motion):
    segments = motion.strain.ahasegments()
    segments["radial"][3, 1] = np.nan
    table = pd.read_csv(segments.strain.to_csv(tmp_path / "segments.csv"))
    assert list(table.columns[:3]) == ["time", "segment", "segment_name"]
    found = table.set_index(["time", "segment"])["radial"].to_xarray()
    np.testing.assert_allclose(found, segments["radial"].sortby("segment"), rtol=1e-6)


@pytest.mark.parametrize("measure", ["global_strain", "indices", "volume", "peaks", "rates"])
def test_every_measure_is_a_table(tmp_path, motion, measure):
    source = motion.strain.ahasegments() if measure in ("peaks", "rates") else motion
    result = getattr(source.strain, measure)()
    table = pd.read_csv(to_csv(result, tmp_path / "table.csv"))
    assert len(table) == np.prod(list(result.sizes.values()))
    assert set(getattr(result, "data_vars", [])) <= set(table.columns)


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_text_stays_text(tmp_path, kind):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\n=1"]
    words = ['a,"b"\nc', "Müller", "007"]
    table = pd.DataFrame({"=name": pd.Series(formulas + words, dtype=kind), "strain": -20.5})
    for written in table, table.set_index("=name"), table.astype({"=name": object}).set_index("=name").to_xarray():
        with to_csv(written, tmp_path / "a.csv", overwrite=True).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
        assert header == ["'=name", "strain"]
        assert rows == [[text, -20.5] for text in [f"'{formula}" for formula in formulas] + words]


@pytest.mark.parametrize(("export", "name"), [("to_csv", "a.csv"), ("to_itk", "a.mha"), ("to_paraview", "a.pvd")])
def test_nothing_is_replaced_unasked(tmp_path, motion, export, name):
    result = motion.strain.ahasegments() if export == "to_csv" else motion.isel(time=[0, 4])
    write = getattr(result.strain, export)
    write(tmp_path / name)
    written = sorted(tmp_path.iterdir())
    written[-1].write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(tmp_path / name)
    assert written[-1].read_text() == "mine"
    write(tmp_path / name, overwrite=True)
    assert sorted(tmp_path.iterdir()) == written
    assert written[-1].read_bytes() != b"mine"


def test_no_identifier_reaches_any_output(tmp_path):
    phantom, source, out = simulate("cine", "sax", frames=8), tmp_path / "Secretname", tmp_path / "out"
    stack = (1000 * phantom.sequence / phantom.sequence.max()).values.astype(np.int16)[:, None]
    scanners.cine(source, stack, (8, 1.4, 1.4), 0.1, SeriesDescription="Secretname cine")
    sequence = xstrain.open_sequence(source)
    labels = xstrain.open_labels(phantom.labels.values, sequence)
    insertion = {dim: at - float(phantom.labels[dim][0]) for dim, at in phantom.landmarks["anterior_insertion"].items()}
    anatomy = xstrain.anatomy(labels, view="sax", level="mid", anterior_insertion=insertion, right_ventricle=3)
    motion = sequence.strain.track(anatomy)
    out.mkdir()
    for name, result in {"sequence": sequence, "labels": labels, "motion": motion}.items():
        xstrain.io.save(result, out / f"{name}.zarr")
        (out / f"{name}.html").write_text(result._repr_html_())
    motion = motion.compute()
    motion.strain.ahasegments().strain.to_csv(out / "segments.csv")
    motion.strain.to_itk(out / "field.nrrd")
    motion.strain.to_paraview(out / "wall.pvd")
    xstrain.plot.report(out / "report.html", motion, sequence)
    everything = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    for identifier in "Secretname", *scanners.IDENTIFIERS.values():
        assert identifier.encode() not in everything


def test_rows_keep_their_names_even_if_the_index_has_none(tmp_path):
    table = pd.DataFrame({"gls": [-18.0, -20.0]})
    assert to_csv(table, tmp_path / "a.csv").read_text().split() == ['"gls"', "-18.0", "-20.0"]
    assert '"mean",-19.0' in to_csv(table.describe(), tmp_path / "b.csv").read_text()

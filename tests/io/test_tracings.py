"""Other programs' tracings of known circles land on the right frame, slices and pixels."""

import json

import highdicom
import nrrd
import numpy as np
import pydicom
import pytest
import scanners
from pydicom import uid
from pydicom.sr.codedict import codes
from scanners import CORNER, OBLIQUE, item

import xstrain
from xstrain.io import UnreadableFileError, open_landmarks

SPACING, SHAPE = np.array([8.0, 1.5, 1.25]), (6, 3, 56, 64)
CENTRE = np.array([38.0, 46.0])  # y and x in mm, off the image's middle
RADIUS = np.hypot(*(np.moveaxis(np.indices(SHAPE[2:]), 0, -1) * SPACING[1:] - CENTRE).transpose(2, 0, 1))
STUDY = {"StudyID": "1", "StudyDate": "", "StudyTime": "", "AccessionNumber": "", "PatientSex": ""}
TRACED = {(0, 0): 22, (0, 1): 19, (3, 0): 15}  # the cavity's radius at (frame, slice); the wall is 8 mm thick


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exam")
    extra = STUDY | {"FrameOfReferenceUID": "1.2.9", "SliceThickness": 8}
    paths = scanners.cine(folder, np.ones(SHAPE, np.uint16), SPACING, 0.1, **extra)
    return xstrain.open_sequence(folder), {place: pydicom.dcmread(paths[place]) for place in TRACED}


def rings(frame):
    labels = np.zeros(SHAPE[1:], np.uint8)
    for (time, z), radius in TRACED.items():
        if time == frame:
            labels[z] = np.select([radius > RADIUS, radius + 8 > RADIUS], [1, 2])
    return labels


def circle(radius, count=90, turn=2 * np.pi):
    angles = np.linspace(0, turn, count, endpoint=turn < 2 * np.pi)
    return CENTRE + radius * np.column_stack([np.sin(angles), np.cos(angles)])


def in_patient(points, z):
    return CORNER + np.column_stack([points[:, ::-1], np.full(len(points), z * SPACING[0])]) @ OBLIQUE.T


def assert_drawn(labels, expected, wrong=0.01):
    assert (labels.values != expected).sum() <= wrong * (expected > 0).sum()


def seg(path, images, kind, names=("blood", "muscle")):
    describe = highdicom.seg.SegmentDescription
    tissue = codes.SCT.Tissue
    segments = [describe(n, name, tissue, tissue, "MANUAL") for n, name in enumerate(names, 1)]
    places = [place for place in images if place[0] == int(path.stem)]
    highdicom.seg.Segmentation(
        [images[place] for place in places], np.stack([rings(time)[z] for time, z in places]), kind, segments,
        uid.generate_uid(), 99, uid.generate_uid(), 1, "none", "none", "0", "0",
    ).save_as(path)  # fmt: skip
    return path


def rtstruct(path, images, names=("LV Epi", "LV_Endo")):
    def contour(place, radius):
        source = item(ReferencedSOPInstanceUID=images[place].SOPInstanceUID)
        points = in_patient(circle(radius), place[1]).round(4).ravel().tolist()
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=points, ContourImageSequence=[source])

    header = item(SOPClassUID=uid.RTStructureSetStorage, SOPInstanceUID=uid.generate_uid(), Modality="RTSTRUCT")
    header.StructureSetROISequence = [item(ROINumber=n, ROIName=name) for n, name in enumerate(names, 1)]
    header.ROIContourSequence = [
        item(ReferencedROINumber=n, ContourSequence=[contour(at, radius + out) for at, radius in TRACED.items()])
        for n, out in ((1, 8), (2, 0))
    ]
    header.file_meta = pydicom.dataset.FileMetaDataset()
    return scanners.save(header, path, uid.ImplicitVRLittleEndian)


def cvi42(path, images):
    def entry(key, content):
        return f'<Hash:item Hash:key="{key}">{content}</Hash:item>'

    def contour(name, radius):
        subpixels = np.rint(4 * circle(radius) / SPACING[1:]).astype(int)
        points = "".join(f"<List:item><Point:x>{x}</Point:x><Point:y>{y}</Point:y></List:item>" for y, x in subpixels)
        return entry(name, entry("Points", points) + entry("SubpixelResolution", 4))

    def state(key, radius):
        drawn = contour("saendocardialContour", radius) + contour("saepicardialContour", radius + 8)
        return entry(key, entry("Contours", drawn + contour("sapapilMuscContour", 3)))

    states = "".join(state(images[place].SOPInstanceUID, radius) for place, radius in TRACED.items())
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("Hash", "List", "Point"))
    path.write_text(f"<Workspace {spaces}>{entry('ImageStates', states + state('9.9', 5))}</Workspace>")
    return path


def markups(path, points, kind="ClosedCurve", system="LPS"):
    signs = [-1, -1, 1] if system == "RAS" else 1
    listed = [{"label": f"P-{n}", "position": (point * signs).tolist()} for n, point in enumerate(points)]
    path.write_text(json.dumps({"markups": [{"type": kind, "coordinateSystem": system, "controlPoints": listed}]}))
    return path


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("frame", [0, 3])
def test_a_segmentation_from_highdicom_knows_its_frame(tmp_path, exam, kind, frame):
    sequence, images = exam
    labels = xstrain.open_labels(seg(tmp_path / f"{frame}.dcm", images, kind), sequence)
    np.testing.assert_array_equal(labels, rings(frame))
    assert (labels.attrs["frame"], labels.attrs["legend"]) == (frame, "1: blood, 2: muscle")
    with pytest.raises(UnreadableFileError, match="frame="):  # its frames no longer count as the series' do
        xstrain.open_labels(tmp_path / f"{frame}.dcm", sequence[1:])


@pytest.mark.parametrize(("write", "name", "wrong"), [(rtstruct, "rs.dcm", 0.01), (cvi42, "a.cvi42wsx", 0.04)])
def test_contours_of_two_phases(tmp_path, exam, write, name, wrong):
    sequence, images = exam
    path = write(tmp_path / name, images)
    for frame in 0, 3:
        assert_drawn(xstrain.open_labels(path, sequence, frame=frame), rings(frame), wrong)
    for frame in None, 1:
        with pytest.raises(UnreadableFileError, match=r"frames \[0, 3\]"):
            xstrain.open_labels(path, sequence, frame=frame)
    part = {"z": 1, "y": slice(None, None, -1), "x": slice(5, None)}
    assert_drawn(xstrain.open_labels(path, sequence.isel(part)), rings(0)[1, ::-1, 5:], wrong)
    with pytest.raises(UnreadableFileError, match="images="):
        xstrain.open_labels(path, sequence.drop_encoding(), frame=0)
    with pytest.raises(UnreadableFileError, match="like="):
        xstrain.open_labels(path)


@pytest.mark.parametrize(
    "names",
    [
        ("ROI 1", "ROI 2"),
        ("Myocardium", "Left Ventricle"),
        ("lvEpi", "lvEndo"),
        ("ROI", "ROI"),
        ("outer wall", "inner wall"),
        ("myo", "LV1"),
    ],
)
def test_contours_are_told_apart_by_name_or_size(tmp_path, exam, names):
    sequence, images = exam
    assert_drawn(xstrain.open_labels(rtstruct(tmp_path / "rs.dcm", images, names), sequence, frame=0), rings(0))


def test_two_contours_of_one_part_are_not_merged(tmp_path, exam):
    sequence, images = exam
    path = rtstruct(tmp_path / "rs.dcm", images, ("endo A", "endo B"))
    with pytest.raises(UnreadableFileError, match="series="):
        xstrain.open_labels(path, sequence, frame=0)
    assert_drawn(xstrain.open_labels(path, sequence, frame=0, series="endo b"), rings(0) == 1)


def test_a_tracing_of_another_series_is_refused(tmp_path, exam):
    sequence, images = exam
    elsewhere = sequence.assign_coords(z=sequence["z"] + 60)
    with pytest.raises(UnreadableFileError, match="another series"):
        xstrain.open_labels(rtstruct(tmp_path / "rs.dcm", images), elsewhere, frame=0)


@pytest.mark.parametrize("system", ["LPS", "RAS"])
def test_a_few_control_points_make_a_smooth_ring(tmp_path, exam, system):
    curves = {"case.1.endo": 15, "case.1.epi": 23}
    paths = [markups(tmp_path / f"{k}.mrk.json", in_patient(circle(r, 8), 0), system=system) for k, r in curves.items()]
    assert_drawn(xstrain.open_labels(paths, exam[0], frame=3), rings(3), 0.02)


def test_open_curves_leave_the_valve_open(tmp_path, exam):
    inner, outer = circle(15, 9, np.pi), circle(23, 9, 1.1 * np.pi)[::-1]
    paths = [
        markups(tmp_path / f"{k}.json", in_patient(p, 0), "Curve") for k, p in {"endo": inner, "epi": outer}.items()
    ]
    labels = xstrain.open_labels(paths, exam[0]).isel(z=0).sel(x=CENTRE[1], method="nearest")
    assert [int(value) for value in labels.sel(y=CENTRE[0] + np.array([-2, 7, 19]), method="nearest")] == [0, 1, 2]


def test_landmarks_are_the_sequences_coordinates(tmp_path, exam):
    point = in_patient(np.array([[12.0, 30.0]]), 2)
    x, y, z = point[0] * [-1, -1, 1]
    (tmp_path / "a.fcsv").write_text(f"# CoordinateSystem = RAS\n1,{x},{y},{z},0,0,0,1,1,1,0,P-0,,\n")
    for path in tmp_path / "a.fcsv", markups(tmp_path / "a.mrk.json", point, "Fiducial"):
        assert open_landmarks(path, exam[0])["P-0"] == pytest.approx({"z": 16, "y": 12, "x": 30}, abs=1e-3)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("names", [("cavity", "heart"), ("heart", "cavity")])
def test_a_segment_within_another_keeps_its_pixels(tmp_path, exam, names, old):
    masks = {"cavity": rings(0) == 1, "heart": rings(0) > 0}
    header = {"kinds": ["list", *["domain"] * 3], "space": "left-posterior-superior"}
    header["space directions"] = np.vstack([[np.nan] * 3, (OBLIQUE * SPACING[::-1]).T])
    header["space origin"] = CORNER + 2 * SPACING[2] * OBLIQUE[:, 0]  # cropped by two columns
    for n, name in enumerate(names):
        header[f"Segment{n}_Name"] = name
        header |= {} if old else {f"Segment{n}_Layer": str(n), f"Segment{n}_LabelValue": "1"}
    layers = np.stack([masks[name][..., 2:] for name in names], -1).astype(np.uint8)
    nrrd.write(str(tmp_path / "a.seg.nrrd"), layers, header, index_order="C")
    labels = xstrain.open_labels(tmp_path / "a.seg.nrrd", exam[0])
    np.testing.assert_array_equal(labels, np.array([0, names.index("cavity") + 1, names.index("heart") + 1])[rings(0)])
    assert labels.attrs["legend"] == f"1: {names[0]}, 2: {names[1]}"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_segments_that_share_a_name_keep_their_numbers(tmp_path, exam):
    sequence, images = exam
    labels = xstrain.open_labels(seg(tmp_path / "0.dcm", images, "BINARY", ["Tissue"] * 2), sequence)
    np.testing.assert_array_equal(labels, rings(0))


@pytest.mark.parametrize(("name", "value"), [("LAEndo", 3), ("RAEndo", 0), ("RVEndo", 4), ("raendo", None)])
def test_another_chamber_does_not_join_the_left_ventricle(tmp_path, exam, name, value):
    curves = {"LVEndo": circle(15, 8), name: circle(5, 8) - 25}
    paths = [markups(tmp_path / f"{key}.mrk.json", in_patient(points, 0)) for key, points in curves.items()]
    if value is None:
        with pytest.raises(UnreadableFileError, match="series="):
            xstrain.open_labels(paths, exam[0])
    else:
        assert xstrain.open_labels(paths, exam[0]).sel(z=0, y=13, x=21, method="nearest") == value

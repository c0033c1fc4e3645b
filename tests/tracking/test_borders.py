"""The border term, against tracks that are made to go wrong in a known way."""

import numpy as np
import pytest
import xarray as xr

import xstrain
from xstrain.phantom import Heart, simulate
from xstrain.segmentation import find_heart, outlines
from xstrain.tracking.borders import BorderPoints
from xstrain.tracking.correction import Face
from xstrain.tracking.region import WallRegion


def miss(motion, phantom):
    """The error of endocardial shortening at end-systole, in points."""
    ours, true = (each.strain.global_strain(layer="endocardial") for each in (motion, phantom.motion))
    return abs(float((ours - true)["circumferential"][phantom.end_systolic_frame]))


@pytest.fixture(scope="module")
def closing():
    return simulate("cine", "sax", Heart(circumferential=0.44, thickness=12), frames=6, coverage="systole")


def test_borders_mend_a_track_that_is_too_stiff_to_follow(closing):
    held, mended = (closing.sequence.strain.track(closing.anatomy, stiffness=20, borders=on) for on in (False, True))
    assert miss(held, closing) > 4
    assert miss(mended, closing) < miss(held, closing) / 2
    assert held["border_weight"] == 0 and mended["border_weight"] > 0.8


def test_a_tracers_steady_offset_is_kept(closing):
    inner = closing.anatomy["endocardium"].interp(y=closing.labels["y"], x=closing.labels["x"]) < 2
    anatomy = xstrain.anatomy(closing.labels.where(~inner, 1), view="sax")
    motion = closing.sequence.strain.track(anatomy)
    assert float(motion["tracing_offset"]) == pytest.approx(2, abs=0.5)
    assert not motion["displacement"][0].any()
    assert not closing.sequence.copy(data=closing.sequence.values[[0] * 6]).strain.track(anatomy)["displacement"].any()


def test_a_track_that_follows_the_speckle_is_left_alone(phantom, anatomy, motion):
    assert motion["border_weight"] == 0
    xr.testing.assert_equal(
        motion["displacement"], phantom.sequence.strain.track(anatomy, borders=False)["displacement"]
    )


def test_the_term_steps_aside_in_images_that_the_networks_do_not_know(closing):
    inverted = closing.sequence.copy(data=np.sin(20 * closing.sequence.values) ** 2)
    motion = inverted.strain.track(closing.anatomy)
    assert motion["border_weight"] == 0 and np.isnan(motion["tracing_offset"])


def test_lazy_stacks_and_shared_hearts_give_the_same_motion():
    stack = simulate("cine", "sax", frames=4, coverage="systole", slices=3)
    eager = stack.sequence.strain.track(stack.anatomy, stiffness=20)
    assert (eager["border_weight"] > 0).any()
    xr.testing.assert_allclose(stack.sequence.chunk(time=1).strain.track(stack.anatomy, stiffness=20).compute(), eager)
    xr.testing.assert_allclose(
        stack.sequence.strain.track(stack.anatomy, stiffness=20, borders=find_heart(stack.sequence)), eager
    )


@pytest.mark.parametrize("mistake", ["place", "frame"])
def test_a_tracing_of_another_place_or_frame_gives_no_value(phantom, mistake):
    labels = phantom.labels.roll(x=17) if mistake == "place" else phantom.labels_at(phantom.end_systolic_frame)
    row = phantom.sequence.strain.track(xstrain.anatomy(labels, view="a4c", frame=0)).strain.indices()
    assert np.isnan(row["gls"])
    assert "this patient and frame" in row["notes"].item()


def test_a_heart_of_other_images_is_refused(phantom, anatomy, closing):
    with pytest.raises(ValueError, match="other images"):
        phantom.sequence.strain.track(anatomy, borders=find_heart(closing.sequence))
    with pytest.raises(TypeError, match="borders must be"):
        phantom.sequence.strain.track(anatomy, borders="no")


def test_frames_that_the_network_cannot_read_have_no_say(monkeypatch):
    phantom = simulate("cine", "sax", frames=12)
    read, clean = outlines._outline, phantom.sequence.strain.track(phantom.anatomy).strain.indices()["gcs"]

    def collapsed(heart, frame, look, shares):
        seen = read(heart, frame, look, shares)
        inner, outer = (each._replace(points=each.points - 6 * each.normals) for each in seen[2:4])
        return seen._replace(endocardium=inner, epicardium=outer, confidence=0.4) if frame in (5, 6, 7) else seen

    monkeypatch.setattr(outlines, "_outline", collapsed)
    assert float(phantom.sequence.strain.track(phantom.anatomy).strain.indices()["gcs"]) == pytest.approx(
        clean, abs=0.5
    )


def test_both_walls_and_both_surfaces_have_their_share_of_the_border_points(anatomy):
    border = BorderPoints.of(WallRegion.of(anatomy, 1.0), ring=False)
    left = border.points[:, 1] < border.weights @ border.points[:, 1]
    for face in (Face.ENDOCARDIUM, Face.EPICARDIUM):
        assert left[border.faces == face].mean() == pytest.approx(0.5, abs=0.1)

"""What a mask leaves out cannot spoil what it leaves in."""

import numpy as np
import pytest
import xarray as xr

import xstrain
from xstrain.phantom import simulate


@pytest.mark.parametrize(
    ("modality", "method", "lazy"),
    [("echo", "wall", False), ("echo", "ggcs", False), ("cine", "wall", True), ("tagged", "wall", False)],
)
def test_masked_pixels_may_be_nan(modality, method, lazy):
    phantom = simulate(modality, "sax", frames=8, coverage="systole", **{"lines": True} if modality == "tagged" else {})
    anatomy, sequence = xstrain.anatomy(phantom.labels, **phantom.landmarks), phantom.sequence
    mask = xr.ones_like(phantom.labels, bool) & (sequence["x"] < anatomy["x"].max() - 15)
    holed = sequence.where(mask).chunk() if lazy else sequence.where(mask)
    found, expected = (
        each.strain.track(anatomy, mask=mask, method=method).strain.ahasegments()["circumferential"]
        for each in (holed, sequence)
    )
    assert expected[-1].notnull().sum() >= 3
    np.testing.assert_allclose(found, expected, atol=0.5)
    with pytest.raises(ValueError, match="NaN"):
        sequence.where(mask).strain.track(anatomy, mask=mask | (sequence["y"] > anatomy["y"].mean()), method=method)


@pytest.mark.parametrize("method", ["wall", "information"])
def test_a_masked_slice_is_unmeasured_and_the_others_are_untouched(method):
    phantom = simulate("cine", "sax", slices=4, frames=3, coverage="systole")
    anatomy, sequence = xstrain.anatomy(phantom.labels, **phantom.landmarks), phantom.sequence
    lost = anatomy["z"].values[1]
    mask = xr.ones_like(phantom.labels, bool) & (sequence["z"] != lost)
    motion, whole = (
        sequence.where(mask).strain.track(anatomy, method=method, mask=mask, borders=False),
        sequence.strain.track(anatomy, method=method, borders=False),
    )
    assert whole["measured"].sel(z=lost).any()
    assert not motion["measured"].sel(z=lost).any()
    xr.testing.assert_equal(motion["displacement"].drop_sel(z=lost), whole["displacement"].drop_sel(z=lost))
    assert motion.strain.ahasegments()["circumferential"].notnull().any()


def test_a_masked_slice_does_not_hide_the_others_borders():
    """The networks see a slice beside its neighbours, so the others may change, but only by a part of a pixel."""
    phantom = simulate("cine", "sax", slices=4, frames=3, coverage="systole")
    anatomy, sequence = xstrain.anatomy(phantom.labels, **phantom.landmarks), phantom.sequence
    mask = xr.ones_like(phantom.labels, bool) & (sequence["z"] != anatomy["z"].values[1])
    motion, whole = sequence.where(mask).strain.track(anatomy, mask=mask), sequence.strain.track(anatomy)
    pixel = float(sequence["x"][1] - sequence["x"][0])
    assert abs(motion["displacement"] - whole["displacement"]).where(anatomy["wall"] > 0.5).max() < 0.25 * pixel
    assert motion["tracing_offset"].count() == 3


def test_a_mask_of_nothing_is_refused(phantom, anatomy):
    with pytest.raises(ValueError, match="leaves nothing"):
        phantom.sequence.strain.track(anatomy, mask=phantom.labels < 0)


def test_tissue_leaves_out_nan_in_the_mask_and_under_it(phantom):
    frame, heart = phantom.sequence[0], phantom.labels > 0
    expected = frame.strain.tissue(mask=heart)
    xr.testing.assert_equal(frame.strain.tissue(mask=heart.where(heart)), expected)
    holed = frame.where(heart).strain.tissue(mask=heart)["probability"]
    assert (holed.isnull() == ~heart).all()
    assert abs(holed - expected["probability"]).mean() < 0.05

"""What is drawn on the images must lie where the phantom's tissue really is."""

import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from scipy.spatial import KDTree

from xstrain.phantom import simulate

SYSTOLE = 3  # the frame


def still(phantom, motion=None, **options):
    motion = phantom.motion if motion is None else motion
    return phantom.sequence.strain.plot.cine(motion, at=phantom.times[SYSTOLE] + 0.01, **options)


def points(picture, layer=0):
    xy = picture.traverse(specs=[hv.Curve], fn=lambda curve: curve.array())[layer]
    return xy[np.isfinite(xy[:, 0])]


def distance_to_edge(xy, labels):
    """From each point to the nearest change between myocardium and anything else."""
    wall, (down, across) = labels.values == 2, (labels[dim].values for dim in labels.dims)
    (i, j), (k, m) = np.nonzero(np.diff(wall, axis=0)), np.nonzero(np.diff(wall, axis=1))
    edge = np.r_[np.c_[across[j], (down[i] + down[i + 1]) / 2], np.c_[(across[m] + across[m + 1]) / 2, down[k]]]
    return KDTree(edge).query(xy)[0]


def test_outline_follows_the_wall(apical):
    outline = points(still(apical))
    assert distance_to_edge(outline, apical.labels_at(SYSTOLE)).max() < 1.5
    assert distance_to_edge(outline, apical.labels).max() > 7


def test_outline_follows_the_wall_through_each_plane_of_a_volume(solid):
    labels = solid.labels_at(SYSTOLE)
    through = {dim: float(labels[dim][labels.sizes[dim] // 2]) for dim in "zyx"}
    for panel, (dim, position) in zip(still(solid, through=through), through.items(), strict=True):
        assert np.percentile(distance_to_edge(points(panel), labels.sel({dim: position})), 95) < 2.5


def test_each_slice_of_a_stack_shows_its_own_wall():
    stack = simulate("cine", "sax", slices=3, frames=8, spacing=1.5)
    for panel, labels in zip(still(stack, show=["wall", "radial"]), stack.labels_at(SYSTOLE), strict=True):
        assert distance_to_edge(points(panel), labels).mean() < 1


def test_a_stack_shows_only_slices_with_a_wall():
    stack = simulate("cine", "sax", slices=3, frames=8, spacing=1.5)
    motion = stack.motion.assign(wall=stack.motion.wall.where(stack.motion.z > stack.motion.z.min(), 0))
    assert [len(points(panel)) > 0 for panel in still(stack, motion)] == [True, True]


def test_picture_ignores_the_order_and_direction_of_axes(apical):
    def turned(data):
        return data.isel(y=slice(None, None, -1)).transpose("x", ..., "time")

    other = turned(apical.sequence).strain.plot.cine(turned(apical.motion))[apical.times[SYSTOLE]]
    for ours, theirs in zip(still(apical), other, strict=True):
        np.testing.assert_allclose(
            ours.dimension_values(ours.vdims[0]), theirs.dimension_values(ours.vdims[0]), atol=1e-4
        )


def test_pixels_keep_their_coordinates():
    coords = {"time": [0, 1], "y": 10 + np.arange(20.0), "x": 2 * np.arange(30.0)}
    sequence = xr.DataArray(np.zeros((2, 20, 30)), coords)
    sequence.loc[1, 11:14, 40:46] = 9
    image = sequence.strain.plot.cine()[1].get(0)
    assert (image[42, 12], image[42, 27], image[10, 12]) == (255, 0, 0)


def test_overlays_of_a_uniform_squeeze(ring):
    motion = ring.motion
    place = xr.concat(xr.broadcast(motion.y, motion.x), motion.component)
    centre = place.weighted(motion.wall).mean(["y", "x"])
    motion = motion.assign(displacement=xr.ones_like(motion.displacement) * -0.2 * (place - centre))
    picture, middle = still(ring, motion, show=["radial", "grid", "vectors"]), centre.values[::-1]

    strain = picture.get(1).dimension_values("strain")
    assert (np.nanmin(strain), np.nanmax(strain)) == pytest.approx((-20, -20), abs=0.01)
    tails, tips = points(picture, 1).reshape(-1, 5, 2).swapaxes(0, 1)[:2] - middle
    assert len(tips) > 20
    assert tips == pytest.approx(0.8 * tails, abs=0.01)


def test_unmeasured_wall_is_outlined_apart_and_left_bare(apical):
    motion = apical.motion.assign(measured=apical.motion.x > 0)
    picture = still(apical, motion, show=["wall", "longitudinal"])
    assert points(picture, 0)[:, 0].min() > -3
    assert points(picture, 2)[:, 0].max() < 3
    assert np.isnan(picture.get(1)[-60:-5, :].dimension_values("strain")).all()


@pytest.mark.parametrize("measured", [True, False])
def test_motion_without_an_anatomy_shows_its_grid(ring, measured):
    motion = ring.motion[["displacement"]].assign(measured=ring.motion.measured & measured)
    assert bool(len(points(still(ring, motion)))) == measured


def test_mistakes_are_named(apical, solid):
    sequence, motion = apical.sequence, apical.motion
    for message, call in {
        "not tracked on this sequence": lambda: sequence.isel(time=[0, 1]).strain.plot.cine(motion),
        "their dims": lambda: sequence.strain.plot.cine(solid.motion),
        "not 'circumferential'": lambda: still(apical, show="circumferential"),
        "one strain": lambda: still(apical, show=["radial", "longitudinal"]),
        "Pass the motion": lambda: sequence.strain.plot.cine(show="wall"),
        "No slice lies at z = 900": lambda: still(solid, through={"z": 900}),
        "one subject": lambda: sequence.expand_dims(subject=2).strain.plot.cine(),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_the_picture_holds_a_wall_that_leaves_the_motions_grid(apical):
    motion = apical.motion.isel(y=slice(-10))
    motion = motion.assign(displacement=motion.displacement * 0 + 9 * (motion.component == "y"))
    lowest = motion.y.where(motion.wall > 0).max() + 9
    assert lowest > motion.y[-1] + 5
    assert apical.sequence.strain.plot.cine(motion, at=0).opts.get().kwargs["ylim"][1] > lowest - 1.5

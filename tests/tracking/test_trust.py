"""What the images do not show is not reported."""

import numpy as np
import pytest
from textures import filmed

import xstrain
from xstrain.phantom import simulate

LATERAL, SEPTAL = [6, 12], [3, 9]


def lateral(anatomy, sequence):
    """The pixels on and around the basal and mid lateral wall."""
    return (anatomy["aha"].isin(LATERAL) * 1.0).interp(y=sequence["y"], x=sequence["x"]) > 0.5


def assert_unmeasured(motion, lost, kept):
    segments = motion.strain.ahasegments()
    assert segments["longitudinal"].sel(segment=lost).isnull().all()
    assert segments["longitudinal"].sel(segment=kept).notnull().all()
    assert segments["quality"].sel(segment=lost).max() < 0.5 < segments["quality"].sel(segment=kept).min()


def test_a_clear_wall_is_measured(motion):
    assert motion.strain.ahasegments()["coverage"].min() > 0.9


@pytest.mark.parametrize("modality", ["echo", "tagged", "cine"])
def test_noise_is_not_measured(modality):
    phantom = simulate(modality, "a4c", coverage="systole")
    anatomy, sequence = xstrain.anatomy(phantom.labels, view="a4c"), phantom.sequence
    noise = np.random.default_rng(0).normal(sequence.mean(), sequence.std(), sequence.shape)
    assert_unmeasured(sequence.where(~lateral(anatomy, sequence), noise).strain.track(anatomy), LATERAL, SEPTAL)
    assert sequence.copy(data=noise).strain.track(anatomy).strain.global_strain()["longitudinal"].isnull().all()


def test_wall_outside_the_sector_is_not_measured(phantom, anatomy):
    sequence = phantom.sequence.where(~lateral(anatomy, phantom.sequence), 0)
    assert_unmeasured(sequence.strain.track(anatomy), LATERAL, SEPTAL)


def test_masked_wall_is_not_measured(phantom, anatomy):
    assert_unmeasured(phantom.sequence.strain.track(anatomy, mask=~lateral(anatomy, phantom.sequence)), LATERAL, SEPTAL)


def test_a_shadowed_wall_is_not_measured():
    phantom = simulate("echo", "a4c", coverage="systole", shadow=(5, 40), noise=-15)
    assert_unmeasured(phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, view="a4c")), LATERAL, SEPTAL)


def test_a_broken_frame_breaks_the_track(phantom, anatomy):
    sequence = phantom.sequence.copy()
    sequence[4:7] = np.random.default_rng(0).integers(1, 255, sequence[4:7].shape)
    assert sequence.strain.track(anatomy).strain.global_strain()["longitudinal"].isnull().all()


def test_worse_images_are_less_certain(motion, anatomy):
    murky = simulate("echo", "a4c", "ischemic", noise=-4).sequence.strain.track(anatomy)
    clear, murky = (each.strain.global_strain() for each in (motion, murky))
    assert 0 < clear["longitudinal_uncertainty"] < murky["longitudinal_uncertainty"]
    assert clear["quality"] > murky["quality"]


@pytest.mark.parametrize("shift", [{"x": 2}, {"x": -2}, {"y": 2}, {"y": -2}], ids=str)
def test_a_shifted_tracing_changes_little(phantom, motion, shift):
    shifted = phantom.sequence.strain.track(xstrain.anatomy(phantom.labels.roll(shift), view="a4c"))
    assert abs(shifted.strain.global_strain() - motion.strain.global_strain())["longitudinal"].max() < 1


def test_half_the_frames_change_little(phantom, anatomy, motion):
    sparse = phantom.sequence[::2].strain.track(anatomy)
    assert abs(sparse.strain.global_strain() - motion.strain.global_strain())["longitudinal"].max() < 1.5


@pytest.mark.parametrize("dropped", [[3, 4], [2, 3, 4], [1, 2, 4, 5, 7, 8]], ids=str)
def test_wall_that_outruns_the_frames_is_right_or_unmeasured(phantom, anatomy, dropped):
    segments = phantom.sequence.drop_isel(time=dropped).strain.track(anatomy).strain.ahasegments()
    errors = abs(segments - phantom.segments)["longitudinal"].sel(time=phantom.end_systole, method="nearest")
    assert errors.fillna(0).max() < 5
    assert not (errors > 1.96 * segments["longitudinal_uncertainty"]).any()  # what is reported is within its interval
    assert errors.notnull().any()


@pytest.mark.parametrize("shadow", [(10, 25), (16, 40)], ids=str)
def test_wall_at_the_edge_of_a_shadow_is_right_or_unmeasured(shadow):
    phantom = simulate("echo", "a4c", shadow=shadow)
    segments = phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, view="a4c")).strain.ahasegments()
    errors = abs(segments - phantom.segments)["longitudinal"].isel(time=phantom.end_systolic_frame)
    assert errors.fillna(0).max() < 5
    assert errors.sel(segment=[3, 9, 14]).max(skipna=False) < 2


@pytest.mark.parametrize("stiffness", [0.5, 1])
def test_a_slack_wall_in_poor_images_does_not_burst(stiffness):
    phantom = simulate("echo", "a4c", frames=24, coverage="systole", noise=0, out_of_plane=10, dropout=15)
    motion = phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, view="a4c"), stiffness=stiffness)
    assert abs(motion["displacement"]).where(motion["wall"] > 0.5).max() < 40


def test_a_wall_that_shrinks_as_no_muscle_can_is_not_measured():
    sequence, anatomy = filmed(lambda points, time: points * 2**time, np.linspace(0, 1, 30))
    strain = sequence.strain.track(anatomy, bulk=0).strain.global_strain()
    assert strain["circumferential"].isnull().all()


@pytest.mark.parametrize("shadow", [(10, 25), (-25, -10)], ids=str)
@pytest.mark.parametrize("frames", [24, 21])
def test_a_shadow_does_not_decide_whether_the_beat_is_whole(shadow, frames):
    phantom = simulate("echo", "a4c", frames=24, shadow=shadow)
    motion = phantom.sequence[:frames].strain.track(xstrain.anatomy(phantom.labels, view="a4c"))
    assert motion["whole_cycle"] == (frames == 24)


def test_closing_half_a_beat_by_mistake_keeps_its_strain(phantom, anatomy):
    systole = phantom.sequence[: phantom.end_systolic_frame + 1]
    forced, left = (systole.strain.track(anatomy, drift=drift).strain.global_strain() for drift in (True, False))
    assert abs(forced - left)["longitudinal"].max() < 1.5

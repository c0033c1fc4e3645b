from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from xstrain import population
from xstrain.phantom import Heart, Lesion, random_heart, simulate


def segments(heart, **options):
    return simulate("cine", "sax", heart, **options).motion.strain.ahasegments()


@pytest.fixture(scope="module")
def healthy():
    return population.align({f"h{n}": segments(random_heart(seed=n), frames=16 + n) for n in range(14)})


@pytest.fixture(scope="module")
def normal(healthy):
    return population.normal_range(healthy)


def noise(subjects, seed=0):
    """An aligned cohort of independent normal values."""
    values = np.random.default_rng(seed).normal(-20, 2, (subjects, 2, 16))
    return xr.Dataset(
        {"longitudinal": (("subject", "phase", "segment"), values)}, {"phase": [0.2, 0.4], "segment": range(1, 17)}
    )


def test_hearts_that_differ_only_in_timing_align():
    subjects = {
        "slow": segments(Heart(rate=50, systole=0.3), frames=60),
        "fast": segments(Heart(rate=110, systole=0.5), frames=44),
    }
    cohort = population.align(subjects, group=pd.Series({"fast": "b", "slow": "a"}))
    assert abs(cohort.circumferential.diff("subject")).max(skipna=False) < 0.15
    assert (cohort.circumferential.idxmin("phase") == population.END_SYSTOLE).all()
    assert cohort.time.sel(phase=1).values == pytest.approx([1.2, 60 / 110])
    means = cohort.groupby("group").mean()
    assert np.allclose(means.radial.sel(group="b"), cohort.radial.sel(subject="fast"))
    assert cohort.strain.global_strain().radial.dims == ("subject", "phase")


def test_half_a_beat_has_no_diastole():
    cohort = population.align([segments("healthy"), segments("healthy", coverage="systole")])
    assert np.allclose(*cohort.radial.sel(phase=slice(0, 0.4)), atol=1e-3)
    assert cohort.radial.sel(subject=1, phase=slice(0.41, 1)).isnull().all()


def test_subjects_may_have_different_segments():
    cohort = population.align([segments("healthy"), simulate("cine", "a2c").motion])
    assert cohort.segment_name.sel(segment=[1, 8]).values.tolist() == ["basal anterior", "mid anteroseptal"]
    assert cohort.longitudinal.sel(phase=0.4).count("segment").values.tolist() == [0, 7]


def test_errors_name_the_subject_or_the_mismatch():
    with pytest.raises(ValueError, match=r"Subject 'cut'.*still emptying"):
        population.align({"cut": segments("healthy", coverage=0.2)})
    with pytest.raises(ValueError, match="differ in their definition"):
        population.align([segments("healthy"), segments("healthy").assign_attrs(definition="green")])


def test_versions_are_not_mixed_in_silence(normal):
    old, new = (segments("healthy").assign_attrs(xstrain_version=version) for version in ("0.1.0", "0.2.0"))
    with pytest.warns(UserWarning, match="subjects come from different versions"):
        population.align([old, new])
    with pytest.warns(UserWarning, match="normal range come from different versions"):
        population.flags(new, normal.assign_attrs(xstrain_version="0.1.0"))


def test_the_reference_group_has_standard_scores(healthy, normal):
    scores = population.zscores(healthy, normal).circumferential
    assert np.allclose(scores.sel(phase=slice(0.1, 0.9)).mean("subject"), 0, atol=1e-6)
    assert np.allclose(scores.sel(phase=slice(0.1, 0.9)).std("subject", ddof=1), 1)
    assert scores.sel(phase=0).isnull().all()


def test_the_lesion_is_flagged_and_health_is_not(normal):
    sick = population.flags(segments("ischemic"), normal)
    assert sick.abnormal.sel(segment=12)
    assert sick.circumferential_zscore.sel(segment=12) > sick.circumferential_limit.sel(segment=12)
    assert not sick.abnormal.sel(segment=[8, 9, 10]).any()
    moved = population.flags(segments(replace(Heart(), lesion=Lesion(angle=90))), normal)
    assert moved.circumferential_zscore.idxmax() == 9
    for seed in range(100, 103):
        assert not population.flags(segments(random_heart(seed=seed)), normal).abnormal.any()


def test_healthy_subjects_are_flagged_at_the_stated_rate():
    flagged = [
        population.flags(noise(100, seed + 1000), population.normal_range(noise(8, seed))).abnormal.any("segment")
        for seed in range(60)
    ]
    assert np.mean(flagged) == pytest.approx(0.05, abs=0.02)


def test_an_unmeasured_segment_is_not_called_normal(normal):
    patient = segments("healthy")
    for name in ("radial", "circumferential"):
        patient[name] = patient[name].where(patient.segment != 9)
    assert population.flags(patient, normal).assessed.values.tolist() == [True, True, False, True, True, True]


def test_a_range_is_laid_on_a_loop_of_two_beats():
    recording = segments(Heart(rate=80), coverage=2, frames=64)
    own = population.align([recording]).isel(subject=0)
    assert abs(population.on_clock(own, recording).radial - recording.radial).max(skipna=False) < 0.6


def test_the_atlas_recovers_planted_modes():
    cohort, random = noise(60), np.random.default_rng(1)
    patterns = np.linalg.qr(random.normal(size=(32, 2)))[0].T.reshape(2, 2, 16)
    amounts = np.linalg.qr(np.column_stack([np.ones(60), random.normal(size=(60, 2))]))[0][:, 1:] * np.sqrt(59) * [3, 1]
    cohort["longitudinal"].values = -20 + np.einsum("sm,mpg->spg", amounts, patterns)
    found = population.atlas(cohort)
    assert found.explained.values == pytest.approx([0.9, 0.1])
    assert np.allclose(abs(found.longitudinal_mode), abs(patterns) * np.reshape([3, 1], (2, 1, 1)))
    assert abs(found.longitudinal + xr.dot(found.score, found.longitudinal_mode) - cohort.longitudinal).max() < 1e-6


def test_the_first_mode_tells_dilated_hearts_from_healthy_ones(healthy):
    dilated = population.align({f"d{n}": segments(random_heart("dilated", n)) for n in range(3)})
    cohort = xr.concat([healthy, dilated], "subject", data_vars="all", coords="different", compat="equals")
    cohort["radial"][0, :, 2] = np.nan
    found = population.atlas(cohort)
    score = abs(found.score.sel(mode=1))
    assert score[14:].min() > 1.5 > score[:14].max()
    assert found.coverage[0] == pytest.approx(11 / 12)

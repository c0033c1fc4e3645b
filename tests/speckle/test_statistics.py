"""The densities, their fit and the likelihood, against integration, sampling and the paper's own equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.integrate import cumulative_trapezoid

from xstrain.grid import Grid
from xstrain.registration.metrics import speckle as likelihood
from xstrain.registration.speckle.gamma import Fitter, GeneralizedGamma
from xstrain.registration.speckle.greys import GreyScale, Histogram
from xstrain.registration.speckle.mixture import Mixture, fit_mixture

speckles = st.builds(GeneralizedGamma, st.floats(0.1, 3), st.floats(0.3, 2), st.floats(0.6, 8))
correlations = st.floats(0, 0.98)
BLOOD, TISSUE = GeneralizedGamma(0.04, 1.0, 1.0), GeneralizedGamma(1.0, 0.7, 2.5)


def drawn(speckle, count, seed=0):
    powers = np.random.default_rng(seed).gamma(speckle.shape, speckle.scale / speckle.shape, count)
    return powers ** (0.5 / speckle.power)


def mixed():
    return np.r_[drawn(BLOOD, 120_000, 1), drawn(TISSUE, 180_000, 2)]


def fitted(greys, dynamic_range=None, **options):
    scale = GreyScale.of([greys], dynamic_range)
    return fit_mixture(Histogram.of([greys], scale), **options)


@given(speckles)
def test_a_density_integrates_to_one_and_matches_samples(speckle):
    logs = np.linspace(-50, 12, 20_000)
    cumulative = cumulative_trapezoid(speckle.density(np.exp(logs)) * np.exp(logs), logs, initial=0)
    assert cumulative[-1] == pytest.approx(1, abs=1e-5)
    assert stats.kstest(np.log(drawn(speckle, 20_000)), lambda x: np.interp(x, logs, cumulative)).statistic < 0.015


@pytest.mark.parametrize(
    ("family", "known"),
    [
        ("rayleigh", stats.rayleigh(scale=0.7)),
        ("nakagami", stats.nakagami(2.2, scale=1.4)),
        ("gamma", stats.gamma(3.5, scale=0.2)),
        ("generalized", stats.gengamma(2, 1.4)),
        ("generalized", stats.weibull_min(3)),
    ],
)
def test_each_family_fits_the_distribution_of_its_name(family, known):
    amplitudes = known.ppf((np.arange(5000) + 0.5) / 5000)
    found = Fitter(np.log(amplitudes), family)(np.ones((1, 5000)))
    np.testing.assert_allclose(found.density(amplitudes[50:-50])[0], known.pdf(amplitudes[50:-50]), rtol=0.02)


def assert_recovered(mixture, white):
    assert mixture.tissue_share == pytest.approx(0.6, abs=0.015)
    for found, true in ((mixture.blood, BLOOD), (mixture.tissue, TISSUE)):
        assert found.power == pytest.approx(true.power, rel=0.12)
        assert found.shape == pytest.approx(true.shape, rel=0.22)
        assert white * found.scale ** (0.5 / found.power) == pytest.approx(true.scale ** (0.5 / true.power), rel=0.05)


@pytest.mark.parametrize("empty", [0, 500_000])
def test_em_recovers_a_mixture_of_envelopes(empty):
    amplitudes = np.r_[mixed(), np.zeros(empty)]
    assert_recovered(fitted(amplitudes), amplitudes.max())


@pytest.mark.parametrize("empty", [0, 500_000])
def test_em_recovers_a_mixture_from_clipped_bytes(empty):
    white, decibels = 1.6, 27.0
    greys = (255 * (1 + 20 * np.log10(mixed() / white) / decibels)).clip(0, 255).round().astype(np.uint8)
    assert (greys == 0).mean() > 0.04
    assert (greys == 255).mean() > 0.04
    assert_recovered(fitted(np.pad(greys, (0, empty)), decibels), white)


def test_a_soft_knee_does_not_pass_for_speckle():
    greys = (255 * np.tanh(2 * mixed())).round()
    assert fitted(greys, 50.0).tissue.power <= 2.5


def test_the_posterior_is_bayes_theorem_and_never_falls():
    amplitudes = np.geomspace(1e-3, 10, 400)
    posterior = Mixture(BLOOD, TISSUE, 0.6).posterior(np.log(amplitudes))
    blood, tissue = 0.4 * BLOOD.density(amplitudes), 0.6 * TISSUE.density(amplitudes)
    np.testing.assert_allclose(posterior, tissue / (blood + tissue), atol=1e-9)
    heavy_tailed = Mixture(GeneralizedGamma(0.3, 0.3, 2), GeneralizedGamma(1, 2, 2), 0.5)
    assert (np.diff(heavy_tailed.posterior(np.log(amplitudes))) >= 0).all()


@given(speckles, correlations, st.floats(-3, 3))
def test_the_slope_matches_finite_differences(speckle, correlation, ratio):
    below, above = likelihood.cost(ratio + np.array([-1e-6, 1e-6]), correlation, speckle)
    assert likelihood.slope(ratio, correlation, speckle) == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-6)


@given(speckles, correlations, st.floats(0.05, 3), st.floats(0.05, 3))
def test_the_cost_is_the_compensated_ggs_less_its_least_value(speckle, rho, fixed, moving):
    def equation_9(fixed, moving, beta=speckle.power, m=speckle.shape):
        raised = (moving / fixed) ** (2 * beta)
        likelihood = np.log(fixed) - (2 * beta * m - 1) * np.log(moving / fixed) - np.log(raised + 1)
        return likelihood + (m + 0.5) * np.log((raised + 1) ** 2 - 4 * rho * raised) - np.log(moving)

    cost = likelihood.cost(np.log(moving / fixed), rho, speckle)
    assert cost == pytest.approx(equation_9(fixed, moving) - equation_9(1, 1), abs=1e-8)
    assert cost >= 0


@pytest.mark.parametrize(("power", "shape", "correlation"), [(1, 1, 0), (1, 1, 0.9), (0.5, 3, 0.6)])
def test_the_cost_is_the_likelihood_of_sampled_ratios(power, shape, correlation):
    first, fresh = np.random.default_rng(0).standard_normal((2, 2 * shape, 40_000))
    second = correlation**0.5 * first + (1 - correlation) ** 0.5 * fresh
    ratios = np.log((second**2).sum(axis=0) / (first**2).sum(axis=0)) / (2 * power)
    axis = np.linspace(-15, 15, 10_000)
    cumulative = np.exp(-likelihood.cost(axis, correlation, GeneralizedGamma(1, power, shape))).cumsum()
    assert stats.kstest(ratios, lambda x: np.interp(x, axis, cumulative / cumulative[-1])).statistic < 0.01


@pytest.mark.parametrize("shape", [(90, 70), (30, 34, 38)])
def test_local_correlation_is_equation_23(shape):
    grid, random = Grid((0.0,) * len(shape), (0.5, 0.8, 0.6)[: len(shape)], shape), np.random.default_rng(0)
    first = random.uniform(0.2, 1, shape)
    second = first + random.uniform(0, 1, shape) * np.linspace(0, 2, shape[-1])

    def mean(values):
        return ndimage.gaussian_filter(values, 2 / np.array(grid.spacing), mode="nearest")

    def covariance(a, b):
        return mean(a**2 * b**2) - mean(a**2) * mean(b**2)

    expected = covariance(first, second) / np.sqrt(covariance(first, first) * covariance(second, second))
    found = likelihood.local_correlation(np.log(first), np.log(second), grid.resampler(grid, 2.0))
    np.testing.assert_allclose(found, expected, atol=0.03)
    assert not likelihood.local_correlation(np.log(first), np.zeros(shape), grid.resampler(grid, 2.0)).any()

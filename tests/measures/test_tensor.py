import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from measures.analytic import END_SYSTOLE, INNER, anatomy, moving, squeezing
from scipy.spatial.transform import Rotation


def affine(matrix):
    """A motion without an anatomy, on a small anisotropic grid."""
    dims = ["z", "y", "x"][-len(matrix) :]
    coords = {dim: 5 + (1 + n / 2) * np.arange(6 + n) for n, dim in enumerate(dims)}
    nodes = np.stack(np.meshgrid(*coords.values(), indexing="ij"), axis=-1)
    field = np.stack([0 * nodes, nodes @ matrix.T - nodes + 3])
    return xr.Dataset(
        {"displacement": (["time", *dims, "component"], field)}, coords | {"time": [0, 1], "component": dims}
    )


@given(st.integers(0, 1000), st.sampled_from([2, 3]))
def test_an_affine_motion_gives_its_matrix(seed, ndim):
    matrix = np.eye(ndim) + np.random.default_rng(seed).uniform(-0.25, 0.25, (ndim, ndim))
    result = affine(matrix).strain.tensor().isel(time=1)
    assert np.allclose(result.deformation_gradient, matrix, atol=1e-4)
    assert np.allclose(result.green_lagrange, (matrix.T @ matrix - np.eye(ndim)) / 2, atol=1e-4)
    _, stretches, directions = np.linalg.svd(matrix)
    assert np.allclose(result.principal, 100 * (stretches - 1), atol=1e-2)
    assert np.allclose(abs((result.principal_direction.values * directions).sum(axis=-1)), 1, atol=1e-3)


def test_a_large_rotation_is_no_strain():
    result = affine(Rotation.from_rotvec([0.9, -0.4, 0.5]).as_matrix()).strain.tensor()
    assert abs(result.principal).max(skipna=False) < 1e-2


@pytest.mark.parametrize(("definition", "expected"), [("lagrangian", -20), ("green", -18), ("natural", -22.314)])
def test_definitions(definition, expected):
    result = affine(0.8 * np.eye(2)).strain.tensor(definition=definition)
    assert np.allclose(result.principal.isel(time=1), expected, atol=1e-2)


def test_the_layout_of_the_motion_does_not_matter():
    motion = affine(np.array([[1.1, 0.2, 0], [0, 0.9, 0.1], [0.05, 0, 0.8]]))
    shuffled = motion.isel(x=slice(None, None, -1), component=[2, 0, 1]).transpose("x", "component", "time", ...)
    lazy = shuffled.chunk(time=1, y=3).strain.tensor()
    assert lazy.chunks
    xr.testing.assert_allclose(lazy.compute(), motion.strain.tensor(), atol=1e-4)


def test_an_incompressible_ring_thickens_most_on_its_inside():
    result = moving(anatomy("sax"), squeezing, [0, END_SYSTOLE]).strain.tensor().isel(time=1)
    stretch = np.sqrt((1 - 0.51 * INNER**2 / (result.y**2 + result.x**2)).clip(0.01))
    assert abs(result.circumferential - 100 * (stretch - 1)).max() < 0.5
    assert abs(result.radial - 100 * (1 / stretch - 1)).max() < 0.5
    assert (result.radial.notnull() == (anatomy("sax").wall > 0)).all()


def test_a_slice_of_a_volume_is_refused():
    with pytest.raises(ValueError, match="Measure first"):
        affine(np.eye(3)).isel(z=2).strain.tensor()

"""A ring's layers, against the closed form for incompressible muscle."""

import numpy as np
import pytest
from measures.analytic import INNER, OUTER, anatomy

from xstrain.phantom import Heart, simulate
from xstrain.tracking.region import WallRegion
from xstrain.tracking.transmural import IncompressibleLayers

RING = WallRegion.of(anatomy("sax"), 1.0)
NODES = RING.grid.nodes()
RADII = np.linalg.norm(NODES, axis=-1).clip(1e-6)
WALL = RING.wall > 0.99


@pytest.mark.parametrize(("inner", "outer"), [(0.7, 0.9), (0.4, 0.85), (1.1, 1.05)])
def test_layers_that_thickened_alike_come_to_keep_their_shares_of_area(inner, outer):
    borders = np.array([inner * INNER, outer * OUTER])
    alike = borders[0] + (RADII - INNER) / (OUTER - INNER) * np.diff(borders)
    true = np.sqrt(borders[0] ** 2 + (RADII[WALL] ** 2 - INNER**2) / (OUTER**2 - INNER**2) * np.diff(borders**2))
    field = IncompressibleLayers(RING)((NODES * (alike / RADII - 1)[..., None]).astype(np.float32))
    before, after = (np.abs(radii[WALL] - true).mean() for radii in (alike, np.linalg.norm(NODES + field, axis=-1)))
    assert after < before / 10


def test_rigid_motion_and_even_shrinking_are_left_alone():
    turned = 0.8 * NODES @ np.array([[0.8, 0.6], [-0.6, 0.8]]) + 5
    field = (turned - NODES).astype(np.float32)
    np.testing.assert_allclose(IncompressibleLayers(RING)(field), field, atol=0.01)


def test_a_cine_wall_has_its_true_circumferential_strain():
    phantom = simulate("cine", "sax", Heart(thickness=12), frames=8, coverage="systole")
    ours, true = (m.strain.indices()["gcs"] for m in (phantom.sequence.strain.track(phantom.anatomy), phantom.motion))
    assert float(ours) == pytest.approx(float(true), abs=0.5)

"""Kernels work where numba can keep no cache."""

from numba.core.caching import CacheImpl

from xstrain.kernels import kernel


def test_a_kernel_runs_without_any_writable_folder(monkeypatch):
    """Numba tries each of its folders in turn, and raises once none is left."""
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])

    @kernel
    def doubled(value):
        return 2 * value

    assert doubled(2) == 4
    assert doubled.stats.cache_path is None

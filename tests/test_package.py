"""What the package says of itself is true."""

import inspect
from pathlib import Path

import pytest

import xstrain
from xstrain import accessor

METHODS = [
    (owner, name)
    for owner in accessor.Accessor.__subclasses__()
    for name, value in vars(owner).items()
    if isinstance(value, accessor.From)
]


@pytest.mark.parametrize(("owner", "name"), METHODS, ids=[f"{owner.__name__}.{name}" for owner, name in METHODS])
def test_each_accessor_method_is_the_function_of_its_name(owner, name):
    function = getattr(owner, name)
    assert function.__name__ == name
    assert (
        list(inspect.signature(getattr(owner(object()), name)).parameters)
        == list(inspect.signature(function).parameters)[1:]
    )


def test_the_citation_names_this_version():
    assert f"version: {xstrain.__version__}\n" in (Path(__file__).parents[1] / "CITATION.cff").read_text()

"""Several Datasets in one file: a zipped zarr group, with a subgroup for each.

A file for each array would put a large cohort past a cluster's quota of files. The same content always gives the
same bytes, and the zip's checksums tell a damaged file from a whole one.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import xarray as xr
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from xstrain.io.places import METADATA, Place
from xstrain.io.store import StoreError, restored, storable


def packed(groups: Mapping[str, xr.Dataset], attributes: Mapping[str, Any]) -> bytes:
    """The file's content. `attributes` are those of its root."""
    order = {name: list(dataset.data_vars) for name, dataset in groups.items()}  # zarr keeps none
    root = {"zarr_format": 3, "node_type": "group", "attributes": {**attributes, "variables": order}}
    members = {METADATA: json.dumps(root).encode()}
    for name, group in groups.items():
        (dataset, encoding), written = storable(group), dict[str, Any]()
        dataset.to_zarr(MemoryStore(written), encoding=encoding, consolidated=False, zarr_format=3)
        members |= {f"{name}/{key}": written[key].to_bytes() for key in sorted(written)}
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(ZipInfo(name), member)  # which is dated 1980, not now
    return content.getvalue()


def attributes(place: Place) -> dict[str, Any]:
    """The root's attributes. Their `variables` has an entry for each group."""
    with _opened(place) as archive:
        return json.loads(archive.read(METADATA))["attributes"]


def unpacked(place: Place, group: str) -> xr.Dataset:
    """One group, whose arrays are decompressed lazily."""
    with _opened(place) as archive:
        order = json.loads(archive.read(METADATA))["attributes"]["variables"][group]
        names = [name for name in archive.namelist() if name.startswith(f"{group}/")]
        members: dict[str, Any] = {
            name.removeprefix(f"{group}/"): Buffer.from_bytes(archive.read(name)) for name in names
        }
    store = MemoryStore(members, read_only=True)
    return restored(xr.open_zarr(store, consolidated=False, decode_timedelta=False), order)


@contextmanager
def _opened(place: Place) -> Iterator[ZipFile]:
    try:
        with place.fs.open(place.path) as file, ZipFile(file) as archive:
            yield archive
    except BadZipFile as error:
        raise StoreError(f"{place} is damaged. Was a copy interrupted? Delete it, and run again.") from error

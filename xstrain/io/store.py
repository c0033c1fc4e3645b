"""Versioned zarr stores, which are whole or absent. The layout is in docs/storage.md."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from xstrain.io.places import METADATA, Location, Place
from xstrain.release import VERSION

FORMAT = 1
COHORT_FORMAT = 2
MANIFEST = "manifest"  # a group of its own, so that xarray does not copy it to stores that it does not describe
_STAMP = ("xstrain_format", "xstrain_kind", "xstrain_writer")
_ARRAYS = ("sequence", "labels", "array")


class StoreError(ValueError):
    """A store that is unfinished, damaged, too new, or of another kind."""


def save(
    result: xr.DataArray | xr.Dataset,
    location: Location | Place,
    *,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
) -> None:
    """Save a sequence, labels, a motion or any other result to a path or an fsspec URL.

    The store appears only once it is complete. `overwrite` replaces an existing store at that moment, so it is safe
    even if `result` is read lazily from it. Nothing but a zarr store is ever replaced.
    """
    place = Place.of(location, storage_options)
    if names := place.names():
        if not overwrite:
            raise FileExistsError(f"{place} already exists. Choose another name, or pass overwrite=True.")
        if not ({METADATA, ".zgroup"} & set(names) or (place.path.endswith(".zarr") and place.fs.isdir(place.path))):
            raise FileExistsError(f"{place} is not a zarr store, so it will not be replaced. Choose another name.")
    write(result, place, overwrite)


def write(result: xr.DataArray | xr.Dataset, place: Place, overwrite: bool) -> None:
    """`save`, without asking what is there."""
    kind, draft = _kind(result), place.draft()
    if isinstance(result, xr.DataArray):
        result = result.to_dataset(name=(result.name or kind) if kind == "array" else kind)
    dataset, encoding = storable(result.assign_attrs(stamp("unfinished")))
    try:
        dataset.to_zarr(
            draft.store, mode="w-", encoding=encoding, consolidated=False, zarr_format=3, write_empty_chunks=True
        )
        (draft / MANIFEST).describe({"chunks": _count_chunks(draft), "variables": list(dataset.data_vars)})
        if (attributes := draft.attributes() or {}).get("xstrain_kind") != "unfinished":
            raise FileNotFoundError(f"The draft of {place} was removed while it was being written.")
        draft.describe(attributes | stamp(kind), create=False)
        place.publish(draft, overwrite)
    finally:
        draft.remove()


def load(location: Location | Place, *, storage_options: dict[str, Any] | None = None) -> Any:
    """Open what `save` wrote, lazily: a DataArray or a Dataset, as it was saved."""
    content = open_checked(Place.of(location, storage_options))
    kind = content.attrs.get("xstrain_kind")
    content.attrs = {name: value for name, value in content.attrs.items() if name not in _STAMP}
    return next(iter(content.values())) if kind in _ARRAYS and len(content) == 1 else content


def open_checked(place: Place) -> xr.Dataset:
    """Any zarr group as a Dataset. One of ours must be whole, and in a format that this version knows."""
    attributes = place.attributes()
    if attributes is None and ".zgroup" not in (names := place.names()):
        if not names:
            raise FileNotFoundError(f"There is no store at {place}.")
        raise StoreError(f"{place} has no {METADATA}: it is not a zarr store, or its writing was interrupted.")
    kind = checked_kind(place, attributes or {})
    if kind == "unfinished":
        raise StoreError(f"{place} was left unfinished by an interrupted save. Delete it and save again.")
    if kind == "cohort":
        raise StoreError(f"{place} holds a cohort. Read it with xstrain.cohort.table, .segments or .motion.")
    # Zarr reads a missing chunk as zeros or NaN, without a word.
    manifest = (place / MANIFEST).attributes() if kind else None
    if manifest and (found := _count_chunks(place)) < manifest["chunks"]:
        raise StoreError(f"{place} has only {found} of its {manifest['chunks']} chunks. Was a copy interrupted?")
    content = xr.open_zarr(place.store, consolidated=False, decode_timedelta=False)
    if manifest and (lost := [name for name in manifest["variables"] if name not in content]):
        raise StoreError(f"{place} lacks its variable {lost[0]!r}. Was a copy interrupted?")
    return restored(content, manifest["variables"] if manifest else ())


def restored(content: xr.Dataset, first: Iterable[str]) -> xr.Dataset:
    """What zarr gave, with its text as it was saved, and with the variables in their order."""
    content = content.drop_encoding()
    for name, variable in list(content.variables.items()):
        if variable.dtype.kind == "T":  # NumPy's new strings, which netCDF cannot hold
            content[name] = xr.Variable(variable.dims, variable.values.astype(object), variable.attrs)
    order = dict.fromkeys([*first, *content.data_vars])  # zarr keeps none
    return xr.Dataset({name: content.variables[name] for name in order}, content.coords, content.attrs)


def stamp(kind: str) -> dict[str, Any]:
    """The attributes that say what a store is, and what wrote it."""
    return dict(zip(_STAMP, (COHORT_FORMAT if kind == "cohort" else FORMAT, kind, VERSION), strict=True))


def checked_kind(place: Place, attributes: dict[str, Any]) -> str | None:
    """What a group holds, or None if xstrain did not write it."""
    found = attributes.get("xstrain_format", FORMAT)
    latest = COHORT_FORMAT if attributes.get("xstrain_kind") == "cohort" else FORMAT
    if not isinstance(found, int) or found > latest:
        raise StoreError(
            f"{place} is in format {found}, from a later version of xstrain. "
            f"This is xstrain {VERSION}, which reads formats up to {latest}. Upgrade xstrain."
        )
    return attributes.get("xstrain_kind")


def _kind(result: xr.DataArray | xr.Dataset) -> str:
    if isinstance(result, xr.Dataset):
        return "motion" if "displacement" in result else "segments" if "segment" in result.dims else "dataset"
    if not isinstance(result, xr.DataArray):
        raise TypeError(f"Only a DataArray or a Dataset can be saved, not a {type(result).__name__}.")
    if not {"y", "x"} <= set(result.dims) <= {"tags", "time", "z", "y", "x"}:
        return "array"
    return "sequence" if "time" in result.dims else "labels"


def storable(dataset: xr.Dataset) -> tuple[xr.Dataset, dict[Any, Any]]:
    """With text of any length, which zarr's specification has, and with images chunked by frame."""
    dataset, encoding = dataset.drop_encoding(), {}
    for name, variable in list(dataset.variables.items()):
        framed = "y" in variable.dims and "x" in variable.dims
        whole = ("z", "y", "x", "direction", "component")
        chunks = {dim: 1 if framed and dim not in whole else max(size, 1) for dim, size in variable.sizes.items()}
        if variable.dtype.kind == "U" or not isinstance(variable.dtype, np.dtype):
            dataset[name] = variable.astype(object)
        elif variable.chunks:
            dataset[name] = variable.chunk(chunks)
        encoding[name] = {"chunks": tuple(chunks.values())}
    return dataset, encoding


def _count_chunks(place: Place) -> int:
    return sum(name.split("/")[1:2] == ["c"] and name.rpartition("/")[2].isalnum() for name in place.files())

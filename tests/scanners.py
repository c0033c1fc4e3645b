"""Files as scanners and other programs write them, made with the field's libraries and none of xstrain."""

import io
from fractions import Fraction

import av
import nibabel
import numpy as np
import SimpleITK as sitk
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space
from scipy.spatial.transform import Rotation

IDENTIFIERS = {
    "PatientName": "Secretname^Given",
    "PatientID": "SECRETID4711",
    "PatientBirthDate": "19470311",
    "InstitutionName": "Secret Infirmary",
}
OBLIQUE = Rotation.from_euler("xyz", [35, -20, 50], degrees=True).as_matrix()  # columns: x, y and z in LPS
CORNER = np.array([-40.0, 25.0, 60.0])


def item(**elements):
    found = Dataset()
    found.update({key: value for key, value in elements.items() if value is not None})
    return found


def image(sop_class, frame, /, **elements):
    """A header that describes one frame's layout, without pixels."""
    header = item(
        **IDENTIFIERS
        | {"SOPClassUID": sop_class, "SOPInstanceUID": uid.generate_uid(), "StudyInstanceUID": "1.2.3"}
        | {"Rows": frame.shape[0], "Columns": frame.shape[1], "SamplesPerPixel": 1}
        | {"BitsAllocated": 8 * frame.itemsize, "BitsStored": 8 * frame.itemsize, "HighBit": 8 * frame.itemsize - 1}
        | {"PixelRepresentation": int(frame.dtype.kind == "i"), "PhotometricInterpretation": "MONOCHROME2"}
        | elements
    )
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return header


def save(header, path, syntax=None):
    if syntax and syntax.is_compressed:
        header.compress(syntax, generate_instance_uid=False)
    elif syntax:
        header.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def region(rows, columns, spacing, **changes):
    """A tissue region over the whole picture. `spacing` is (y, x) in mm."""
    place = {"RegionLocationMinX0": 0, "RegionLocationMinY0": 0}
    place |= {"RegionLocationMaxX1": columns - 1, "RegionLocationMaxY1": rows - 1}
    scale = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    scale |= {"PhysicalDeltaY": spacing[0] / 10, "PhysicalDeltaX": spacing[1] / 10}
    return item(**{"RegionSpatialFormat": 1, "RegionDataType": 1} | place | scale | changes)


def ultrasound(path, frames, spacing, step, colour="MONOCHROME2", syntax=None, **elements):
    """A loop of grey or RGB frames."""
    count, rows, columns = frames.shape[:3]
    usual = {"Modality": "US", "NumberOfFrames": count, "PhotometricInterpretation": colour}
    usual |= {"FrameTime": f"{1000 * step:.6f}", "SequenceOfUltrasoundRegions": [region(rows, columns, spacing)]}
    header = image(uid.UltrasoundMultiFrameImageStorage, frames[0], **usual | elements)
    if colour == "MONOCHROME1":
        frames = 255 - frames
    elif colour == "PALETTE COLOR":  # shuffled, so that the stored values are no picture
        levels = np.random.default_rng(0).permutation(256)
        frames = np.argsort(levels).astype(np.uint8)[frames]
        for channel in "Red", "Green", "Blue":
            header.add_new(f"{channel}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
            header.add_new(f"{channel}PaletteColorLookupTableData", "OW", (257 * levels).astype("<u2").tobytes())
    elif colour != "MONOCHROME2":
        header.SamplesPerPixel, header.PlanarConfiguration = 3, elements.get("PlanarConfiguration", 0)
        frames = frames if frames.ndim == 4 else frames[..., None].repeat(3, -1)
    if syntax == uid.JPEGBaseline8Bit:
        header.PixelData, header.file_meta.TransferSyntaxUID = encapsulate([_jpeg(f) for f in frames]), syntax
        return save(header, path)
    if colour == "YBR_FULL":
        frames = convert_color_space(frames, "RGB", "YBR_FULL")
    header.PixelData = (np.moveaxis(frames, -1, 1) if header.get("PlanarConfiguration") else frames).tobytes()
    return save(header, path, syntax)


def _jpeg(frame):
    content = io.BytesIO()
    Image.fromarray(frame).save(content, "JPEG", quality=95, subsampling="4:2:2" if frame.ndim == 3 else -1)
    return content.getvalue()


def philips(path, volumes, spacing, step, syntax=None, **elements):
    """A Cartesian 3-D export, with the private class and empty elements of QLAB. `spacing` is (z, y, x) in mm."""
    usual = {"Modality": "US", "NumberOfFrames": len(volumes), "FrameTime": f"{1000 * step:.6f}"}
    usual |= {"PhysicalDeltaY": spacing[1] / 10, "PhysicalDeltaX": spacing[2] / 10}
    usual |= {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    usual |= dict.fromkeys(["StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber", "InstanceNumber"], "")
    header = image("1.2.840.113543.6.6.1.3.10002", volumes[0, 0], **usual | elements)
    header.add_new(0x30010010, "LO", "Philips3D")
    header.add_new(0x30011001, "UL", volumes.shape[1])
    header.add_new(0x30011002, "US", 3)
    header.add_new(0x30011003, "FD", spacing[0] / 10)
    header.PixelData = volumes.tobytes()
    return save(header, path, syntax)


def _decimals(values):
    return [f"{value:.6f}" for value in values]


def _plane(height, spacing, axes):
    return (
        {"ImagePositionPatient": _decimals(CORNER + height * spacing[0] * axes[:, 2])},
        {"ImageOrientationPatient": _decimals(axes.T[:2].ravel())},
        {"PixelSpacing": _decimals(spacing[1:])},
    )


def cine(folder, stack, spacing, step, rates=None, number=5, syntax=None, axes=OBLIQUE, beat=None, **elements):
    """A file for each image of (time, z, y, x), under shuffled names. Returns their paths by (time, z).

    With `rates`, each slice is a series in a folder of its own, and its heartbeat is longer by that factor.
    `beat` is the seconds in a heartbeat, if the frames cover only part of one.
    """
    count, depth = stack.shape[:2]
    names, paths = iter(np.random.default_rng(number).permutation(count * depth)), {}
    for time, height in np.ndindex(count, depth):
        series, rate = (number, 1) if rates is None else (number + depth - height, rates[height])
        position, orientation, pixel = _plane(height, spacing, axes)
        usual = {"Modality": "MR", "SeriesNumber": series, "SeriesInstanceUID": f"1.2.3.{series}"}
        usual |= {"SeriesDescription": "cine", "InstanceNumber": height * count + time + 1}
        usual |= {"TriggerTime": f"{1000 * step * rate * time:.4f}", "CardiacNumberOfImages": count}
        usual |= {"NominalInterval": round(1000 * rate * (beat or step * count))} | position | orientation | pixel
        header = image(uid.MRImageStorage, stack[time, height], **usual | elements)
        header.PixelData = stack[time, height].tobytes()
        paths[time, height] = save(header, folder / f"SE{series}" / f"IM{next(names)}", syntax)
    return paths


def enhanced(path, stack, spacing, step, parts=({},), **elements):
    """Enhanced MR, with its frames shuffled. Each of `parts` is more functional groups, and a copy brighter by 1."""
    order = np.random.default_rng(0).permutation(list(np.ndindex(len(parts), *stack.shape[:2])))
    _, orientation, pixel = _plane(0, spacing, OBLIQUE)
    shared = item(PlaneOrientationSequence=[item(**orientation)], PixelMeasuresSequence=[item(**pixel)])
    frames = [
        item(
            PlanePositionSequence=[item(**_plane(height, spacing, OBLIQUE)[0])],
            CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=1000 * step * time)],
            **parts[part],
        )
        for part, time, height in order
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames} | elements
    header = image(uid.EnhancedMRImageStorage, stack[0, 0], Modality="MR", NumberOfFrames=len(order), **groups)
    header.PixelData = np.stack([stack + part for part in range(len(parts))])[*order.T].tobytes()
    return save(header, path)


def nifti(path, values, spacing, step=None, axes=OBLIQUE, unit="sec", bare_sform=False, corner=CORNER):
    """Values as ([time], z, y, x), with `spacing` as (z, y, x)."""
    affine = np.eye(4)
    affine[:3] = np.diag([-1, -1, 1]) @ np.column_stack([axes * spacing[::-1], corner])
    picture = nibabel.Nifti1Image(values.T, affine)
    picture.set_qform(affine, 1)
    if bare_sform:
        picture.set_sform(np.diag([-1.0, -1, 1, 1]), 2)
    picture.header.set_xyzt_units("mm", unit)
    picture.header["pixdim"][4] = step or 1
    picture.header["descrip"] = IDENTIFIERS["PatientName"]
    picture.to_filename(path)
    return path


def itk(path, values, steps, axes=None, compressed=False):
    """Any format of ITK's. `steps` has one number for each axis of `values`."""
    picture = sitk.GetImageFromArray(values, isVector=False)
    picture.SetSpacing([float(step) for step in steps[::-1]])
    if axes is not None:
        directions = np.eye(values.ndim)
        directions[:3, :3] = axes
        picture.SetDirection(directions.ravel().tolist())
        picture.SetOrigin([*CORNER, 0][: values.ndim])
    picture.SetMetaData("PatientName", IDENTIFIERS["PatientName"])
    sitk.WriteImage(picture, str(path), compressed)
    return path


def video(path, frames, step, codec="ffv1", form="gray", aspect=None, **options):
    with av.open(str(path), "w") as container:
        container.metadata["title"] = IDENTIFIERS["PatientName"]
        stream = container.add_stream(codec, rate=Fraction(1 / step).limit_denominator(1000), options=options)
        (stream.codec_context.height, stream.codec_context.width), stream.codec_context.pix_fmt = (
            frames.shape[1:3],
            form,
        )
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray" if frame.ndim == 2 else "rgb24")))
        container.mux(stream.encode())
    return path

"""The networks, and running them with ONNX Runtime.

A locator sees a whole image coarsely, names the view and finds the heart. A delineator then sees that heart in its
standard pose, which spares it from learning every position, size and rotation. Each delineator has a twin, which
learnt from other pictures and so errs in other places.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from xstrain.schedule import Eager
from xstrain.segmentation.poses import LONG_AXIS_SHAPE, SHORT_AXIS_SHAPE
from xstrain.segmentation.windows import Window, normalised

SHIPPED = Path(__file__).with_name("weights")
SLICE_GAP = 10.0  # mm to the slices that the short-axis network sees on either side


@dataclass(frozen=True)
class Network:
    """What a network takes and gives."""

    name: str
    shape: tuple[int, int]
    views: tuple[str, ...]
    slices: int = 1  # 3 where it also sees the slices on either side
    stride: int = 2  # pixels of its picture for each of its labels

    @property
    def twin(self) -> "Network":
        return replace(self, name=f"{self.name}-twin")


ECHO_LOCATOR = Network("echo-locator", (96, 96), ("other", "a4c", "a2c", "a4c mirrored", "a2c mirrored"))
CINE_LOCATOR = Network("cine-locator", (96, 96), ("other", "sax", "a4c", "a2c", "a3c"))
APICAL = Network("echo-apical", LONG_AXIS_SHAPE, ("other", "a4c", "a2c"))
SHORT_AXIS = Network("cine-short-axis", SHORT_AXIS_SHAPE, ("other", "sax", "sax mirrored"), slices=3, stride=1)
LONG_AXIS = Network("cine-long-axis", LONG_AXIS_SHAPE, ("other", "a4c", "a2c", "a3c"))
DELINEATORS = (APICAL, SHORT_AXIS, LONG_AXIS)
NETWORKS = {each.name: each for each in (ECHO_LOCATOR, CINE_LOCATOR, *DELINEATORS, *(d.twin for d in DELINEATORS))}


class Prediction(NamedTuple):
    """A network's answers for some pictures."""

    tissues: np.ndarray  # (..., row, column, tissue): logits
    views: np.ndarray  # (..., view): log probabilities


@dataclass(frozen=True)
class Model:
    """A folder of networks. Those that it lacks are the shipped ones."""

    folder: Path = SHIPPED

    @classmethod
    def at(cls, folder: str | PathLike[str] | None) -> "Model":
        model = cls() if folder is None else cls(Path(folder).expanduser())
        if not any((model.folder / f"{name}.onnx").is_file() for name in NETWORKS):
            raise ValueError(f"model= must be a folder that training wrote, with files such as {APICAL.name}.onnx.")
        return model

    def file(self, network: Network) -> Path:
        own = self.folder / f"{network.name}.onnx"
        return own if own.is_file() else SHIPPED / own.name

    def identity(self, network: Network) -> str:
        """The network's name and the start of its file's SHA-256, which results record in place of a path."""
        return f"{network.name} {self._loaded(network)[1]}"

    def predict(self, network: Network, looks: list[tuple[np.ndarray, Window]], spacing: np.ndarray) -> Prediction:
        """What the network says of each image (y, x), or each three slices (slice, y, x), seen through its window."""
        session = self._loaded(network)[0]

        def answer(images: np.ndarray, window: Window) -> list[np.ndarray]:
            images = images - np.float32(black) if (black := images.min()) else images
            pictures = [window.cut(image, spacing, network.shape) for image in images.reshape(-1, *images.shape[-2:])]
            pictures *= network.slices // len(pictures)
            return session.run(None, {"pictures": normalised(np.array(pictures))[None]})

        tissues, views = (np.concatenate(part) for part in zip(*Eager().map(answer, looks), strict=True))
        return Prediction(np.moveaxis(tissues, 1, -1), log_softmax(views, axis=-1))

    def _loaded(self, network: Network) -> tuple[Any, str]:
        file = self.file(network)
        return _session(file, file.stat().st_mtime_ns)


def neighbours(index: int, count: int, step: float) -> list[int]:
    """The slice and one on either side, of `count` that are `step` mm apart. Where there is none, it stands in."""
    gap = max(round(SLICE_GAP / step), 1)
    return [other if 0 <= other < count else index for other in (index - gap, index, index + gap)]


@lru_cache(maxsize=16)
def _session(file: Path, _modified: int) -> tuple[Any, str]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options, contents = onnxruntime.SessionOptions(), file.read_bytes()
    options.intra_op_num_threads = 1  # pictures are shared out among our own threads, or dask's
    session = onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])
    return session, sha256(contents).hexdigest()[:8]

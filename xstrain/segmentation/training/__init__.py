"""Train or fine-tune the networks. It needs the `train` extra; measuring does not."""

from importlib.util import find_spec

if not (find_spec("torch") and find_spec("onnx")):
    raise ModuleNotFoundError('Training needs PyTorch and ONNX. In a clone of xstrain: pip install ".[train]"')

from xstrain.segmentation.training.runs import fine_tune, rebuild

__all__ = ["fine_tune", "rebuild"]

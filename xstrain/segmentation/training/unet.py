"""A small residual U-Net that labels each pixel and names the view, and its ONNX file."""

import io
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from xstrain.schema import TISSUES
from xstrain.segmentation.networks import Network

WIDTHS, DEPTHS = (16, 32, 64, 96), (0, 1, 2, 3)  # channels and residual convolutions, at strides of 2 to 16


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class UNet(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, split = network, 2 // network.stride
        entries = [
            convolution(network.slices, WIDTHS[0], 6, 2),
            *(convolution(*pair, 3, 2) for pair in pairwise(WIDTHS)),
        ]
        self.encoder = nn.ModuleList(
            nn.Sequential(entry, *(Residual(width) for _ in range(depth)))
            for entry, width, depth in zip(entries, WIDTHS, DEPTHS, strict=True)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in pairwise(WIDTHS))
        self.decoder = nn.ModuleList(convolution(width, width) for width in WIDTHS[:-1])
        self.tissues = nn.Sequential(nn.Conv2d(WIDTHS[0], len(TISSUES) * split**2, 3 - 2 * (split > 1), padding="same"))
        self.tissues.append(nn.PixelShuffle(split))
        self.pooled = convolution(WIDTHS[-1], 128, 1)
        self.views = nn.Linear(128, len(network.views))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the tissues, as (picture, tissue, row, column), and of the views."""
        skipped = []
        for stage in self.encoder:
            skipped.append(features := stage(features))
        views = self.views(self.pooled(features).mean((2, 3)))
        for level in reversed(range(len(self.decoder))):
            coarse = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.decoder[level](coarse + skipped[level])
        return self.tissues(features), views


def exported(unet: UNet) -> bytes:
    """An ONNX file that keeps every layer's name, so that it can be trained further, with 16-bit weights."""
    file, names = io.BytesIO(), ["pictures", "tissues", "views"]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            unet.eval(),
            (torch.zeros(1, unet.network.slices, *unet.network.shape),),
            file,  # type: ignore[arg-type]
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={name: {0: "picture"} for name in names},
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    for weights in model.graph.initializer:
        if len(weights.dims) == 4:
            cast = helper.make_node("Cast", [f"{weights.name}:16"], [weights.name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
            weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).astype(np.float16), cast.input[0]))
    return model.SerializeToString()


def imported(network: Network, path: Path) -> UNet:
    """A network with the weights in a file that `exported` wrote. From another network, it takes those that fit."""
    unet = UNet(network)
    state = unet.state_dict()
    for item in onnx.load(path).graph.initializer:
        name, values = item.name.removesuffix(":16"), torch.tensor(numpy_helper.to_array(item))
        if name == "encoder.0.0.0.weight" and network.slices == 1:
            values = values.sum(1, keepdim=True)
        if name in state and values.shape == state[name].shape:
            state[name] = values
    unet.load_state_dict(state)
    return unet

"""Gradient descent on a U-Net."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from xstrain.segmentation.training.unet import UNet

BATCH = 16
Sample = tuple[np.ndarray, np.ndarray, int]  # a picture, each tissue's share of each pixel, and the view's index


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step, as a matrix, is made orthogonal by Newton–Schulz iterations.

    PyTorch's own takes no convolutions, and iterates in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
                step = weights.grad.lerp(momentum.lerp_(weights.grad, 0.08), 0.92).reshape(len(weights), -1)
                step /= step.norm() + 1e-12
                for _ in range(4):
                    gram = step @ step.T
                    step = torch.addmm(
                        step, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), step, beta=3.4445
                    )
                weights.mul_(1 - group["lr"] * group["weight_decay"]).sub_(step.view(weights.shape), alpha=group["lr"])


def loss(tissues: Tensor, views: Tensor, shares: Tensor, named: Tensor, naming: float) -> Tensor:
    """Cross-entropy and Dice of the tissues, and cross-entropy of the view. An untraced picture has no shares."""
    logs = tissues.log_softmax(1)
    odds, shares_of_heart = logs[:, 1:].exp() * shares.sum(1, keepdim=True), shares[:, 1:]
    overlap, sizes = (odds * shares_of_heart).sum((0, 2, 3)), (odds**2 + shares_of_heart**2).sum((0, 2, 3))
    dice = ((2 * overlap + 30) / (sizes + 30)).mean()
    view = functional.cross_entropy(views, named, label_smoothing=0.02)
    return -(shares * logs).sum(1).mean() + 1 - dice + naming * view


def fit(unet: UNet, sample: Callable[[], Sample], steps: int, rate: float = 1.0, naming: float = 0.1) -> None:
    """Train in place. `rate` scales the learning rates, which fall linearly to 0; `naming` weighs the view."""
    unet.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    hidden = {name for name, weights in unet.named_parameters() if weights.ndim == 4 and "tissues" not in name}
    inner, outer = (
        [w for name, w in unet.named_parameters() if (name in hidden) == wanted] for wanted in (True, False)
    )
    optimisers = [Muon(inner, 0.02 * rate, 0.03), torch.optim.AdamW(outer, 4e-3 * rate, (0.9, 0.98), weight_decay=0.01)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / min(30, steps / 5), 1 - step / steps)
        )
        for optimiser in optimisers
    ]
    running = None
    for _ in (progress := tqdm(range(steps), unet.network.name, mininterval=10)):
        pictures, shares, named = (
            torch.tensor(np.array(part)) for part in zip(*(sample() for _ in range(BATCH)), strict=True)
        )
        tissues, views = unet(pictures.contiguous(memory_format=torch.channels_last))
        cost = loss(tissues, views, shares, named, naming)
        unet.zero_grad()
        cost.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        running = cost.item() if running is None else running + 0.01 * (cost.item() - running)
        progress.set_postfix(loss=running, refresh=False)

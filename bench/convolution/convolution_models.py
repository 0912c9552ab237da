"""The models of convolution.lua, in PyTorch."""

from collections import OrderedDict

import torch
from torch import nn


def convolution(inputs: int, outputs: int, kernel: int, stride: int) -> tuple[nn.Module, nn.Module]:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return layer, nn.BatchNorm2d(outputs)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3, 1)
        shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else ()
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


def resnet18() -> nn.Module:
    layers = OrderedDict(zip(["conv1", "bn1"], convolution(3, 64, 7, 2), strict=True))
    layers |= {"relu": nn.ReLU(inplace=True), "maxpool": nn.MaxPool2d(3, 2, 1)}
    for number, width in enumerate([64, 128, 256, 512], 1):
        stride = min(number, 2)
        blocks = Block(width // stride, width, stride), Block(width, width, 1)
        layers[f"layer{number}"] = nn.Sequential(*blocks)
    layers |= {"pool": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(512, 1000)}
    return nn.Sequential(layers).eval()


MODELS = {
    "step": lambda: nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(7 * 7 * 32, 10)),
    ),
    "resnet": resnet18,
    "conv": lambda: nn.Conv2d(64, 64, 3, padding=1),
    "strided": lambda: nn.Conv2d(128, 256, 3, stride=2, padding=1),
    "pointwise": lambda: nn.Conv2d(256, 64, 1),
    "depthwise": lambda: nn.Conv2d(96, 96, 3, padding=1, groups=96),
    "conv1d": lambda: nn.Conv1d(384, 384, 3, stride=2, padding=1),
    "max_pool": lambda: nn.MaxPool2d(3, stride=2, padding=1),
    "avg_pool": lambda: nn.AvgPool2d(2),
    "batch_norm2d": lambda: nn.BatchNorm2d(64),
    "batch_norm": lambda: nn.BatchNorm1d(512),
}

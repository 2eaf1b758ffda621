"""ResNet-100 as face recognition has it, for torch."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.branch = nn.Sequential(
            nn.BatchNorm2d(inputs),
            *normed(inputs, outputs, 3, 1),
            nn.PReLU(outputs),
            *normed(outputs, outputs, 3, stride),
        )
        self.shortcut = nn.Sequential(*normed(inputs, outputs, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, values):
        return self.branch(values) + self.shortcut(values)


def normed(inputs, outputs, side, stride):
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)


def resnet100():
    layers, channels = [*normed(3, 64, 3, 1), nn.PReLU(64)], 64
    for width, blocks in ((64, 3), (128, 13), (256, 30), (512, 3)):
        layers += [Block(channels, width, 2), *(Block(width, width, 1) for _ in range(blocks - 1))]
        channels = width
    return nn.Sequential(*layers, nn.BatchNorm2d(512), nn.Flatten(), nn.Linear(512 * 49, 512), nn.BatchNorm1d(512))


def write(folder):
    """Writes r100.pt and r100.onnx. The weights are random, and the statistics those of smooth pictures."""
    torch.manual_seed(0)
    network = resnet100().cuda()
    for part in network.modules():
        if isinstance(part, Block):
            nn.init.constant_(part.branch[-1].weight, 0.2)
        part.momentum = 1.0
    with torch.no_grad():
        network(nn.functional.interpolate(2 * torch.rand(64, 3, 6, 6, device="cuda") - 1, 112, mode="bicubic"))
    network.eval().cpu()
    torch.save(network.state_dict(), folder / "r100.pt")
    example = torch.zeros(1, 3, 112, 112)
    names = {"input_names": ["data"], "dynamic_axes": {"data": {0: "batch"}}}
    torch.onnx.export(network, example, folder / "r100.onnx", opset_version=11, dynamo=False, **names)

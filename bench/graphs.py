"""ONNX graphs with random weights, in the shapes of well-known recognisers. Both scale their own input."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Builder:
    def __init__(self):
        self.nodes, self.weights, self.rng = [], [], np.random.default_rng(0)

    def node(self, kind, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.weights.append(numpy_helper.from_array(np.asarray(value, np.float32), f"w{len(self.weights)}"))
            names.append(value if isinstance(value, str) else self.weights[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def norm(self, value, channels):
        return self.node("BatchNormalization", value, *np.outer([1, 0, 0, 1], np.ones(channels)))

    def conv(self, value, inputs, outputs, side, stride=1, group=1, active=True, padded=True):
        kernel = self.rng.normal(0, (side * side * inputs / group) ** -0.5, (outputs, inputs // group, side, side))
        value = self.node(
            "Conv",
            value,
            kernel,
            strides=[stride] * 2,
            pads=[side // 2 * padded] * 4,
            group=group,
            kernel_shape=[side] * 2,
        )
        value = self.norm(value, outputs)
        return self.node("PRelu", value, self.rng.uniform(0, 0.5, (outputs, 1, 1))) if active else value

    def start(self, stride):
        return self.conv(self.node("Mul", self.node("Sub", "data", 127.5), 1 / 128), 3, 64, 3, stride)

    def save(self, path, value, inputs, dim):
        value = self.node(
            "Gemm", self.node("Flatten", value), self.rng.normal(0, inputs**-0.5, (dim, inputs)), transB=1
        )
        ends = [
            [helper.make_tensor_value_info(name, 1, ["N", *shape])]
            for name, shape in (("data", [3, 112, 112]), (value, [dim]))
        ]
        graph = helper.make_graph(self.nodes, "bench", *ends, self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
        return path


def mobilefacenet(path):
    net, channels = Builder(), 64
    value = net.conv(net.start(2), 64, 64, 3, group=64)
    for width, first, rest, blocks in ((64, 128, 128, 5), (128, 256, 256, 7), (128, 512, 256, 3)):
        for block in range(blocks):
            wide = rest if block else first
            branch = net.conv(net.conv(value, channels, wide, 1), wide, wide, 3, 1 if block else 2, wide)
            branch = net.conv(branch, wide, width, 1, active=False)
            value, channels = net.node("Add", value, branch) if block else branch, width
    value = net.conv(net.conv(value, 128, 512, 1), 512, 512, 7, group=512, active=False, padded=False)
    return net.save(path, value, 512, 128)


def resnet(path, depths):
    net, channels = Builder(), 64
    value = net.start(1)
    for width, blocks in zip((64, 128, 256, 512), depths, strict=True):
        for block in range(blocks):
            branch = net.conv(net.norm(value, channels), channels, width, 3)
            branch = net.conv(branch, width, width, 3, 1 if block else 2, active=False)
            shortcut = value if block else net.conv(value, channels, width, 1, 2, active=False)
            value, channels = net.node("Add", shortcut, branch), width
    return net.save(path, net.norm(value, 512), 512 * 49, 512)


def resnet50(path):
    return resnet(path, (3, 4, 14, 3))


def resnet100(path):
    return resnet(path, (3, 13, 30, 3))

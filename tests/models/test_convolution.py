"""The operator for Winograd's products, against a plain convolution in float64."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from fastfaceeval import _core
from fastfaceeval.models.runtimes.onnx_sessions import CPU, new_session
from fastfaceeval.models.runtimes.onnx_winograd import DOMAIN, in_blocks


def convolve(*inputs):
    names = [f"input_{at}" for at in range(len(inputs))]
    *given, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in [*names, "y"])
    graph = helper.make_graph([helper.make_node("Winograd", names, ["y"], domain=DOMAIN)], "one", given, [output])
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid(DOMAIN, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    session = new_session(onnxruntime, model, [CPU], operators=_core.__file__)
    return session.run(None, dict(zip(names, inputs, strict=True)))[0]


def layer(shape, outputs):
    rng, inputs = np.random.default_rng(0), shape[-1]
    shapes = shape, (2, inputs), (outputs, inputs, 3, 3), (3, outputs), (*shape[:3], outputs)
    return [rng.standard_normal(one, np.float32) for one in shapes]


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize(
    ("shape", "outputs"),
    [
        ((1, 1, 1, 16), 16),
        ((2, 1, 9, 32), 48),
        ((3, 7, 7, 48), 32),
        ((1, 5, 10, 16), 144),
        ((17, 14, 14, 16), 16),  # more tiles than are held at a time
        ((1, 51, 48, 16), 80),
    ],
)
def test_every_step_of_a_layer(instruction_set, shape, outputs, adds):
    source, before, kernel, after, addend = layer(shape, outputs)
    found = convolve(source, before, in_blocks(kernel), after, *[addend][:adds])
    padded = np.pad(source.astype(np.float64) * before[0] + before[1], ((0, 0), (1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    summed = np.tensordot(windows, kernel, axes=([3, 4, 5], [1, 2, 3])) * after[0] + after[1] + adds * addend
    expected = np.where(summed < 0, summed * after[2], summed)
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5 * np.abs(expected).max())


def test_an_image_has_the_same_bits_on_every_instruction_set_and_in_any_batch(instruction_set):
    source, before, kernel, after, _ = layer((5, 9, 14, 32), 80)
    together = convolve(source, before, in_blocks(kernel), after)
    _core.use_instruction_set("scalar")
    np.testing.assert_array_equal(convolve(source[3:4], before, in_blocks(kernel), after), together[3:4])


@pytest.mark.parametrize("spoilt", range(5))
def test_inputs_that_do_not_fit_are_refused(spoilt):
    inputs = layer((2, 4, 4, 32), 32)
    inputs[2] = in_blocks(inputs[2])
    inputs[spoilt] = inputs[spoilt][..., :-1].copy()
    with pytest.raises(Exception, match="do not fit each other"):
        convolve(*inputs)

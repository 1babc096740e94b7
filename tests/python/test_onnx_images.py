"""Convolutional ONNX models at changing sizes, against ONNX Runtime."""

import numpy as np
import pytest

from onnx_helpers import assert_agrees, ir_after, model_of, normal, session_of

IMAGES = "(float[b, 32, h, w] x) => (float[?, ?, ?, ?] y)"
FEEDS = [{"x": normal(*shape)} for shape in [(1, 32, 1, 1), (3, 32, 9, 14)]]


def test_a_network_with_branches_keeps_its_channels_last(tmp_path):
    model = model_of(
        f"""{IMAGES} {{
          a = Conv<pads = [1, 1, 1, 1]>(x, first)
          left, middle, right = Split<axis = 1>(a, widths)
          means = GlobalAveragePool(right)
          excited = Mul(right, means)
          joined = Concat<axis = 1>(excited, left, middle, left)
          larger = Resize<mode = "linear">(joined, "", scales)
          padded = Pad(larger, counts)
          b = Conv(padded, second)
          y = GlobalMaxPool(b)
        }}""",
        first=normal(32, 32, 3, 3), second=normal(8, 40, 1, 1), widths=[8, 5, 19],
        scales=np.float32([1, 1, 2, 1.5]), counts=[0, 0, 1, 2, 0, 0, 3, 0],
    )  # fmt: skip
    assert_agrees(model, FEEDS)
    assert ir_after("fold", model, tmp_path / "fold").count("array<i64: 0, 2, 3, 1>") == 1
    assert "winograd_input" in ir_after("prepare", model, tmp_path / "prepare")


@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ((2, 2), "strides = [2, 2]"),
        ((4, 6), "strides = [2, 3], pads = [1, 2, 0, 3], group = 4"),
        ((8, 3), "strides = [4, 1], pads = [2, 1, 2, 1], output_padding = [3, 0], group = 32"),
        ((3, 3), "strides = [2, 2], pads = [1, 1, 1, 1], output_padding = [1, 1]"),
    ],
)
def test_transposed_convolutions(kernel, attributes):
    graph = f"{IMAGES} {{ y = ConvTranspose<{attributes}>(x, w) }}"
    model = model_of(graph, w=normal(32, 3, *kernel))
    assert_agrees(model, FEEDS)
    # An infinite pixel reaches only the results that its kernel covers.
    x = normal(1, 32, 9, 9)
    x[0, :, 4, 4] = np.inf
    (y,) = session_of(model).run(None, {"x": x})
    assert (~np.isfinite(y[0, 0])).sum() == np.prod(kernel)


def test_a_size_that_follows_from_floats_needs_no_further_compile(tmp_path):
    model = model_of(
        f"""{IMAGES} {{
          smaller = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric">(
              x, "", scales)
          shape = Shape(smaller)
          real = Cast<to = 1>(shape)
          scaled = Mul(real, factors)
          sizes = Cast<to = 7>(scaled)
          y = Resize<mode = "linear">(smaller, "", "", sizes)
        }}""",
        scales=np.float32([1, 1, 0.7, 0.3]), factors=np.float32([1, 1, 1.3, 2.1]),
    )  # fmt: skip
    session = assert_agrees(model, [{"x": normal(2, 32, h, w)} for h, w in [(10, 10), (23, 41)]])
    session.program.save(tmp_path / "for_every_size.tenon")


@pytest.mark.parametrize("op", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, "])
def test_tensorflow_s_padding_serves_every_size(op, tmp_path):
    attributes = 'kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER"'
    session = assert_agrees(model_of(f"{IMAGES} {{ y = {op}{attributes}>(x) }}"), FEEDS)
    session.program.save(tmp_path / "for_every_size.tenon")

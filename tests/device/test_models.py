"""Whole programs on the device, against the host."""

import os
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import mock_device
import tenon
from elements import NAMES, ROOT
from models import LAYERS, bert_layer, llama_decode_layer, mobilenet_blocks
from programs import BF16, F32, assert_matches, compiled, inspect, on_host, one_op, values


@pytest.mark.parametrize("dtype", [F32, BF16], ids=NAMES.get)
@pytest.mark.parametrize("model", [mobilenet_blocks, bert_layer, llama_decode_layer])
def test_a_model_stays_on_the_device(on_device, model, dtype):
    function, inputs = model(dtype)
    program = compiled(function, *inputs)
    assert not on_host(program) and inspect(program)["crossings"] == 0
    assert_matches(on_device(program)(*inputs), program(*inputs))


@pytest.mark.parametrize("dtype", [F32, BF16], ids=NAMES.get)
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer(on_device, name, dtype):
    function, shapes = LAYERS[name]
    inputs = [values(dtype, *shape, low=-3 - i / 10, high=3) for i, shape in enumerate(shapes)]
    program = compiled(function, *inputs)
    assert not on_host(program)
    assert_matches(on_device(program)(*inputs), program(*inputs))


@pytest.mark.parametrize("dtype", [F32, BF16], ids=NAMES.get)
def test_a_padded_query_weighs_all_keys_alike(on_device, dtype):
    def attend(x, is_token):
        scores = jnp.where(is_token, x @ x.mT / 16, jnp.finfo(dtype).min)
        return jax.nn.softmax(scores) @ x

    inputs = values(dtype, 1, 5, 32), np.tri(5, k=-1, dtype=bool)
    program = compiled(attend, *inputs)
    assert_matches(on_device(program)(*inputs), program(*inputs))


def test_a_softmax_of_large_numbers_keeps_their_rounding(on_device):
    x = values(F32, 3, 5) + 1000
    for function in jax.nn.softmax, lambda x: jax.nn.softmax(x.astype(BF16).astype(F32)):
        program = compiled(function, x)
        assert_matches(on_device(program)(x), program(x))


@pytest.mark.parametrize("dtype", [F32, BF16], ids=NAMES.get)
def test_a_query_that_sees_no_key_gives_zeros(on_device, dtype):
    query, key, value = values(dtype, 3, 1, 2, 5, 32)
    mask = np.where(np.tri(5, k=-1), 0, -np.inf).astype(dtype)[None, None]
    attributes = "is_causal = false, operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>"
    program = one_op("scaled_dot_product_attention", [query, key, value, mask], query, attributes)
    assert [each["kind"] for each in inspect(program)["commands"] if "blocks" in each] == [
        "GuardedAttention"
    ]
    result = on_device(program)(query, key, value, mask)
    assert_matches(result, program(query, key, value, mask))
    assert not result[:, :, 0].any()


def test_mnist(on_device):
    path = Path(os.environ.get("CORPUS", ""), "ttir/mnist.mlir")
    if not path.exists():
        pytest.skip("CORPUS does not hold ttir/mnist.mlir")
    inputs = [
        values(F32, *x.shape) / F32.type(16) for x in tenon.compile(path, target="ttnn").inputs
    ]
    weights = {f"arg{i}": x for i, x in enumerate(inputs) if i > 0}
    program = tenon.compile(path, weights, target="ttnn")
    assert not on_host(program)
    there = on_device(program)
    for image in inputs[0] * 16, inputs[0] * -8:
        assert_matches(there(image), program(image))


@pytest.mark.parametrize(
    "name", ["resnet_hf", "bert_encoder_layer", "llama_3_2_1b_decode_layer", "vit_vision_layer"]
)
def test_a_model_of_full_size_fits_a_mock_card(on_device, name):
    path = Path(os.environ.get("CORPUS", ""), f"ttir/{name}.mlir")
    if not path.exists() or not mock_device.is_in_use():
        pytest.skip("it needs CORPUS and --mock-device; a simulator is too slow")
    program = tenon.compile(path, target="ttnn")
    results = on_device(program)(*(np.zeros(x.shape, x.dtype) for x in program.inputs))
    assert [x.shape for x in jax.tree.leaves(results)] == [x.shape for x in program.results]


def test_a_convolution_block(on_device):
    kernel, bias = values(BF16, 3, 3, 32, 32) / BF16.type(16), values(BF16, 32)

    def block(x):
        layout = "NHWC", "HWIO", "NHWC"
        y = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
        y = jnp.maximum(y + bias, 0) + x
        return jax.lax.reduce_window(y, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")

    x = values(BF16, 1, 8, 8, 32)
    program = compiled(block, x)
    assert not on_host(program)
    there = on_device(program)
    for image in x, -x:
        assert_matches(there(image), program(image))


def test_an_attention_block(on_device):
    weights = values(F32, 3, 32, 32) / F32.type(8)

    def block(x):
        q, k, v = ((x @ w).reshape(8, 2, 16).swapaxes(0, 1) for w in weights)
        return x + (jax.nn.softmax(q @ k.mT / 4) @ v).swapaxes(0, 1).reshape(8, 32)

    x = values(F32, 8, 32)
    program = compiled(block, x)
    assert not on_host(program)
    assert_matches(on_device(program)(x), program(x))


def test_host_ops_and_loops_between_device_ops(on_device):
    def mixed(x):
        y = jax.lax.fori_loop(0, 3, lambda i, y: jnp.sort(-y) + x, abs(x))
        return y * y

    x = values(F32, 3, 34)
    program = compiled(mixed, x)
    assert on_host(program)
    assert_matches(on_device(program)(x), program(x))


def test_the_script_runs_alone(tmp_path, no_program_holds_the_device):
    def tool(name, *flags, text):
        return subprocess.check_output([ROOT / "build/bin" / name, *flags], input=text, text=True)

    x, w = values(F32, 2, 32), values(F32, 32, 2)
    model = jax.jit(lambda x: abs(x @ w)).lower(x).as_text()
    lowered = tool(
        "tenon-opt", "--stablehlo-to-ttir-pipeline", "--ttir-to-ttnn-backend-pipeline", text=model
    )
    (tmp_path / "script.py").write_text(tool("tenon-translate", "--ttnn-to-python", text=lowered))
    torch.save(torch.from_numpy(x), tmp_path / "x.pt")
    python = os.environ.get("TENON_TTNN_PYTHON", "python3")
    printed = subprocess.check_output(
        [python, "-I", "script.py", "x.pt"], cwd=tmp_path, text=True, timeout=120
    )
    numbers = (
        printed.split("tensor(")[1].split(")")[0].translate(str.maketrans("[],", "   ")).split()
    )
    assert_matches(np.array(numbers, F32).reshape(2, 2), abs(x @ w))

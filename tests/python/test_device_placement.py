"""What the device would run, which needs no TT-NN. tests/device runs the same models there."""

import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import functional as F

import tenon
from elements import ROOT

sys.path.append(str(ROOT / "tests/device"))
from models import LAYERS, bert_layer, llama_decode_layer, mobilenet_blocks
from programs import BF16, F32, commands_run, compiled, inspect, on_host, values


@pytest.fixture(autouse=True)
def without_ttnn(monkeypatch):
    monkeypatch.delenv("TENON_TTNN_PYTHON", raising=False)


def composites(description):
    return [each["kind"] for each in description["commands"] if each["op"] == "CompositeOp"]


@pytest.mark.parametrize("release", ["0.59", "0.81"])
@pytest.mark.parametrize(
    ("model", "kinds"),
    [
        (mobilenet_blocks, set()),
        (bert_layer, {"Linear", "Attention", "LayerNorm", "Gelu"}),
        (llama_decode_layer, {"RmsNorm", "CacheUpdate", "Attention", "Linear", "Silu"}),
    ],
)
def test_a_model_has_no_crossing(model, kinds, release):
    function, inputs = model(F32)
    program = compiled(function, *inputs)
    description = inspect(program, "--ttnn-release", release)
    assert description["crossings"] == 0 and set(composites(description)) == kinds
    assert {each["runs_on"] for each in commands_run(description["commands"])} == {"device"}
    for ours, theirs in zip(
        *map(jax.tree.leaves, (program(*inputs), function(*inputs))), strict=True
    ):
        assert_allclose(ours, theirs, 1e-4, 1e-4)


@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_of_jax_is_one_call(name, dtype):
    function, shapes = LAYERS[name]
    program = compiled(function, *(values(dtype, *shape) for shape in shapes))
    assert composites(inspect(program)) == [name.split("-")[0]]


class Layers(torch.nn.Module):
    def forward(self, x, weight, bias, mask):
        x = F.layer_norm(F.linear(x, weight, bias), [32], bias, bias)
        x = F.scaled_dot_product_attention(F.gelu(x), F.silu(x), x, mask)
        return F.gelu(F.rms_norm(x, [32], bias), approximate="tanh").softmax(-1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_layers_of_pytorch_are_one_call_each(cli, tmp_path, dtype):
    inputs = [torch.randn(shape, dtype=dtype) for shape in [(2, 3, 5, 8), (32, 8), (32,), (5, 5)]]
    torch.export.save(torch.export.export(Layers(), tuple(inputs)), tmp_path / "m.pt2")
    description = json.loads(
        cli("inspect", "--json", "--target", "ttnn", tmp_path / "m.pt2").stdout
    )
    expected = "Linear LayerNorm Gelu Silu GuardedAttention RmsNorm GeluByTanh Softmax"
    assert composites(description) == expected.split() and description["crossings"] == 0


def test_a_safe_softmax_as_torch_xla_writes_it_is_part_of_attention():
    def attend(q, k, v, bias):
        scores = q @ k.T + bias
        sees_a_key = (~(scores.astype("f8") == -np.inf)).any(-1, keepdims=True)
        return jnp.where(~sees_a_key, 0, jax.nn.softmax(scores)) @ v

    inputs = [*values(F32, 3, 5, 8), np.where(np.tri(5, k=-1), 0, -np.inf).astype(F32)]
    with jax.enable_x64():
        program, expected = compiled(attend, *inputs), attend(*inputs)
    assert composites(inspect(program)) == ["GuardedAttention"] and not on_host(program)
    assert_allclose(program(*inputs), expected, 1e-5, 1e-6)


def normalized(x, mean_axis=-1, count=8):
    centered = x - x.mean(mean_axis, keepdims=True)
    return centered * jax.lax.rsqrt((centered**2).sum(-1, keepdims=True) / count + 1e-5)


def attended(x, change):
    return change(x @ x.T) @ x


NEAR_MISSES = {
    "a softmax of columns": (lambda x: jax.nn.softmax(x, 0), []),
    "a softmax by other sums": (lambda x: jnp.exp(x - x.max(1)[:, None]) / jnp.exp(x).sum(1), []),
    "a steeper gate": (lambda x: x * jax.nn.sigmoid(1.702 * x), []),
    "another factor": (lambda x: (x + 1) * jax.nn.sigmoid(x), []),
    "a gelu of another width": (lambda x: x * 0.5 * (1 + jax.lax.erf(x * 0.7)), []),
    "a mean of columns": (lambda x: normalized(x, mean_axis=0), ["RmsNorm"]),
    "an unbiased variance": (lambda x: normalized(x, count=7), []),
    "a mean of a few too many": (lambda x: normalized(x, count=8.01), []),
    "a bias of rows": (lambda x: x @ x + x[:, :1], []),
    "transposed weights": (lambda x: attended(x, lambda s: jax.nn.softmax(s).T), ["Softmax"]),
    "a softmax of queries": (lambda x: attended(x, lambda s: jax.nn.softmax(s.T).T), []),
    "a scaled bias": (lambda x: attended(x, lambda s: jax.nn.softmax((s + x) * 2)), ["Softmax"]),
    "a mild mask": (
        lambda x: attended(x, lambda s: jax.nn.softmax(jnp.where(x > 0, s, -1))),
        ["Softmax"],
    ),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_another_function_is_not_taken_for_a_layer(name):
    function, kinds = NEAR_MISSES[name]
    assert composites(inspect(compiled(function, values(F32, 8, 8)))) == kinds


def test_a_layer_takes_its_input_as_the_model_rounds_it():
    program = compiled(lambda x: jax.nn.softmax(x.astype(BF16).astype(F32)), values(F32, 8))
    assert inspect(program)["commands"][-1]["inputs"][0]["type"] == "tensor<8xbf16>"


def test_a_cache_is_still_updated_in_place():
    def update(cache, token, position):
        return jax.lax.dynamic_update_slice_in_dim(cache, token, position, 2)

    inputs = values(F32, 2, 3, 9, 2, 4), values(F32, 2, 3, 1, 2, 4), np.array(99, "i4")
    text = jax.jit(update).lower(*inputs).as_text()
    program = tenon.compile(text, target="ttnn", donate=["arg0"])
    description, expected = inspect(program), np.array(update(*inputs))
    assert composites(description) == ["CacheUpdate"] and not on_host(program)
    assert description["results"][0]["in_input"] == "arg0"
    assert_array_equal(program(*inputs), expected)


def test_ops_of_many_dimensions_fold_them():
    def rearrange(x):
        y = jnp.pad(
            x[:, :, 1::2], [(0, 0), (0, 0), (1, 2), (0, 0), (0, 0), (0, 0)], constant_values=3
        )
        y = jnp.concatenate([y, y * x[:, :, :1]], 3).transpose(3, 4, 5, 2, 0, 1)
        return jnp.broadcast_to(y.max((0, 1, 4), keepdims=True), (2, 2, 3, 5, 1, 3))

    x = values(F32, 2, 3, 4, 2, 2, 3)
    program = compiled(rearrange, x)
    assert not on_host(program)
    assert_array_equal(program(x), rearrange(x))


def test_crossings_are_counted():
    program = compiled(lambda x: jnp.sort(-x) * abs(x), values(F32, 8))
    assert inspect(program)["crossings"] == 2


def test_workarounds_follow_the_release(cli, tmp_path):
    text = jax.jit(jnp.add).lower(*values(F32, 2, 8)).as_text()
    flags = "--stablehlo-to-ttir-pipeline", "--ttir-to-ttnn-backend-pipeline"
    given = {"tool": "tenon-translate", "input": cli(*flags, tool="tenon-opt", input=text).stdout}
    assert "ttnn.add(arg0, arg1)" in cli("--ttnn-to-python", **given).stdout
    older = cli("--ttnn-to-python", "--ttnn-release=0.59", **given).stdout
    assert "ttnn.add(arg0, arg1, use_legacy=True)" in older
    wrong = cli("--ttnn-to-python", "--ttnn-release=new", status=1, **given).stderr
    assert "`new` is not a release of TT-NN" in wrong

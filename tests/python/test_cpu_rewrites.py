"""The cpu target's faster ways to multiply: Winograd, narrow types and products cut by rows."""

import json

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import tenon
from harness import MODES, Case, Suite, guarded

CPUS = ["", "haswell"]


@pytest.fixture
def compiled(cli, tmp_path):
    """`compiled(f, x)` gives the result and the description of `f`, whose captures are weights."""

    def run(function, *inputs, **options):
        program = tenon.compile(jax.jit(function).lower(*inputs).as_text(), **options)
        program.save(tmp_path / "m.tenon")
        description = json.loads(cli("inspect", tmp_path / "m.tenon", "--json").stdout)
        return program(*(guarded(x, at_end=True) for x in inputs)), description

    return run


def in_f64(function, *inputs):
    with jax.enable_x64(True):
        return np.asarray(function(*(x.astype(np.float64) for x in inputs)))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("image", "kernel", "padding"),
    [
        ((2, 24, 24, 64), 3, "SAME"),
        ((1, 23, 30, 77), 3, [(0, 2), (3, 0)]),
        ((1, 14, 14, 160), 3, "SAME"),
        ((1, 21, 18, 48), 5, "VALID"),
        ((2, 20, 20, 64), 4, "SAME"),
    ],
)
def test_winograd(compiled, rng, image, kernel, padding, cpu):
    x = rng.standard_normal(image, np.float32)
    w = rng.standard_normal((kernel, kernel, image[3], image[3] + 3), np.float32)

    def layer(x):
        layout = ("NHWC", "HWIO", "NHWC")
        y = lax.conv_general_dilated(x, w.astype(x.dtype), (1, 1), padding, None, None, layout)
        return jax.nn.relu(y + w[0, 0, 0])

    expected = in_f64(layer, x)
    for exact in False, True:
        result, description = compiled(layer, x, exact=exact, cpu=cpu)
        assert ("winograd_input" in str(description)) != exact
        assert abs(result - expected).max() < 1e-5 * expected.max()


@pytest.mark.parametrize("tokens", [2048, 4096])
def test_attention_never_holds_all_of_its_scores(compiled, rng, tokens):
    q, k, v = rng.standard_normal((3, 3, tokens, 32), np.float32)

    def attention(q, k, v):
        return jax.nn.softmax(q @ k.swapaxes(1, 2) / 6) @ v

    result, description = compiled(attention, q, k, v)
    assert description["arena_bytes"] <= q.nbytes
    np.testing.assert_allclose(result[:, ::99], in_f64(attention, q[:, ::99], k, v), atol=1e-5)


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize(("weight_type", "share"), [("bf16", 0.6), ("int8", 0.35)])
def test_narrow_weights(compiled, rng, weight_type, share, rows):
    x, w = rng.standard_normal((rows, 300), np.float32), rng.standard_normal((300, 190), np.float32)
    w[:, 7] = 0
    scale = np.maximum(abs(w).max(0) / 127, 1e-30)
    stored = w.astype(ml_dtypes.bfloat16) if weight_type == "bf16" else np.rint(w / scale) * scale
    result, description = compiled(lambda x: x @ w, x, weight_type=weight_type)
    np.testing.assert_allclose(result, x @ stored.astype(np.float64), atol=1e-4)
    assert description["weights_bytes"] < share * w.nbytes


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
@pytest.mark.parametrize("sums", [None, np.float32])
def test_int8_weights_of_a_16_bit_checkpoint(compiled, rng, dtype, sums):
    x, w = rng.uniform(1, 9, (5, 300)).astype(dtype), rng.uniform(0, 0.1, (300, 190)).astype(dtype)
    scale = w.astype(np.float32).max(0) / 127
    expected = x.astype(np.float64) @ (np.rint(w.astype(np.float32) / scale) * scale)
    result, description = compiled(
        lambda x: jnp.dot(x, w, preferred_element_type=sums), x, weight_type="int8"
    )
    rounding = float(ml_dtypes.finfo(sums or dtype).eps) / 2
    np.testing.assert_allclose(result.astype(np.float64), expected, rtol=rounding + 1e-5)
    assert description["weights_bytes"] < 0.6 * w.nbytes


@pytest.mark.parametrize("shape", [(300,), (300, 7)])
def test_narrow_weights_on_the_left(compiled, rng, shape):
    x, w = rng.standard_normal(shape, np.float32), rng.standard_normal((190, 300), np.float32)
    scale = abs(w).max(1, keepdims=True) / 127
    result, description = compiled(lambda x: w @ x, x, weight_type="int8")
    np.testing.assert_allclose(result, np.rint(w / scale) * scale @ x.astype(float), atol=1e-4)
    assert description["weights_bytes"] < 0.35 * w.nbytes


def test_weights_under_a_scan_are_said_to_stay_wide(compiled, rng):
    layers, x = rng.standard_normal((3, 16, 16), np.float32), np.ones((2, 16), np.float32)

    def model(x):
        return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, layers)[0] @ layers[0]

    with pytest.warns(UserWarning, match="no effect on stacked weights"):
        compiled(model, x, weight_type="int8")


def test_an_option_without_effect_warns_each_time(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "9")
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    x = np.ones((4, 4), np.float32)
    (path := tmp_path / "m.mlir").write_text(jax.jit(jnp.matmul).lower(x, x).as_text())
    for name, value in [("weight_type", "int8"), ("tosa_cast", "legacy")] * 2:
        with pytest.warns(UserWarning, match=f"{name} .* has no effect"):
            assert (tenon.compile(path, **{name: value})(x, x) == 4).all()
        flag = "--" + name.replace("_", "-")
        assert f"{flag}) has no effect" in cli("run", path, "--random", flag, value).stderr


def test_narrow_weights_are_for_the_cpu_target():
    with pytest.raises(tenon.Error, match="only the cpu target"):
        tenon.jit(jnp.sin, target="ttnn", weight_type="int8")(1.0)
    with pytest.raises(tenon.Error, match="the choices are bf16 and int8"):
        tenon.jit(jnp.sin, weight_type="fp4")(1.0)


@pytest.mark.parametrize(("m", "k", "n"), [(1, 64, 64), (37, 101, 70), (9, 2050, 3)])
def test_products_of_bf16(compiled, rng, m, k, n):
    """Small integers, whose sums are exact in any order and by any instruction."""
    x, w = (rng.integers(-9, 9, shape).astype(ml_dtypes.bfloat16) for shape in ((m, k), (k, n)))
    result, _ = compiled(lambda x: jnp.dot(x, w, preferred_element_type=np.float32), x)
    np.testing.assert_array_equal(result, x.astype(np.float64) @ w.astype(np.float64))


@pytest.mark.parametrize("mode", MODES)
def test_bytes_and_transposes(rng, mode):
    def whole(dtype, *shape):
        return rng.integers(-128, 128, shape).astype(dtype)

    def dot(x, w):
        return lax.dot(x, w, preferred_element_type=np.int32)

    cases = []
    for m, k, n in (1, 7, 2), (30, 9000, 70), (13, 64, 19):
        x, w = whole("i1", m, k), whole("i1", k, n)
        cases.append(Case(f"bytes {k}", dot, [x, w], x.astype("i4") @ w.astype("i4"), weights=(1,)))
    for m, k, n in (40, 32, 21), (20, 2064, 64), (33, 48, 3):
        x, w = whole("f4", m, k) // 9, whole("f4", n, k)
        cases.append(Case(f"transposed {k}", lambda x, w: x @ w.T, [x, w], x @ w.T))
    Suite.of_functions(cases).check(mode)

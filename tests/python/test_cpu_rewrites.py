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


@pytest.mark.parametrize(
    ("batch", "size", "stride", "dilation", "padding"),
    [(1, 3, 1, 1, (1, 1)), (1, 3, 2, 1, (0, 1)), (2, 5, 2, 1, (2, 2)), (3, 2, 1, 2, (2, 0))],
)
def test_an_inverted_residual_is_one_kernel(batch, size, stride, dilation, padding, rng, describe):
    def convolve(x, w, *geometry, groups=1):
        return jax.lax.conv_general_dilated(x, w, *geometry, ("NHWC", "HWIO", "NHWC"), groups)

    shapes = (1, 1, 8, 48), (48,), (size, size, 1, 48), (1, 1, 48, 8)
    widen, bias, taps, narrow = (rng.integers(-3, 4, shape).astype("f4") for shape in shapes)
    plain = (1, 1), "VALID", None, None

    def block(x):
        wide = jnp.clip(convolve(x, widen, *plain) + bias, -6, 6)
        window = [stride] * 2, [padding] * 2, None, [dilation] * 2
        return convolve(jnp.maximum(convolve(wide, taps, *window, groups=48), 0), narrow, *plain)

    x = rng.integers(-3, 4, (batch, 96, 32, 8)).astype("f4")
    program = tenon.compile(jax.jit(block).lower(x).as_text(), cpu="haswell")
    np.testing.assert_array_equal(program(x), jax.jit(block)(x))
    (fused,) = [c for c in describe(program)["commands"] if "dot_general" in c.get("ops", "")]
    assert "sum" in fused["ops"]

"""Rule 4 of docs/numerics.md: the rewrites that are on by default change rounding, and no more."""

import functools

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

import tenon
from harness import guarded

F32 = np.finfo(np.float32)


def compiled(function, *inputs, **options):
    return tenon.compile(jax.jit(function).lower(*inputs).as_text(), **options)


def assert_only_rounded(result, expected, magnitudes):
    """`magnitudes` are the sums of the magnitudes of each result's own terms."""
    fits = abs(expected) <= F32.max
    np.testing.assert_array_equal(result[~fits], expected[~fits].astype(np.float32))
    excess = abs(result - expected)[fits] - 1e-4 * magnitudes[fits]
    assert (excess <= 0).all(), f"{np.sum(~(excess <= 0))} results are off by more than rounding"


def convolve(x, w, padding):
    padded = np.pad(x.astype(float), [(0, 0), *padding, (0, 0)])
    windows = sliding_window_view(padded, w.shape[:2], (1, 2))
    return np.tensordot(windows, w.astype(float), ([4, 5, 3], [0, 1, 2]))


class Layer:
    def __init__(self, image, w, padding, **options):
        def function(x):
            return lax.conv_general_dilated(
                x, w, (1, 1), padding, None, None, ("NHWC", "HWIO", "NHWC")
            )

        self.image, self.w, self.padding = image, w, padding
        self.program = compiled(function, np.zeros(image, np.float32), **options)

    def check(self, x):
        expected, magnitudes = (convolve(f(x), f(self.w), self.padding) for f in (np.array, abs))
        for at_end in False, True:
            assert_only_rounded(self.program(guarded(x, at_end)), expected, magnitudes)

    def uses_winograd(self, cli, folder):
        self.program.save(folder / "m.tenon")
        return "winograd_input" in cli("inspect", folder / "m.tenon").stdout


# The image, the kernel's side, the padding and the CPU.
LAYERS = {
    "3x3": ((1, 24, 24, 64), 3, ((1, 1), (1, 1)), ""),
    "ragged": ((2, 23, 18, 77), 3, ((0, 2), (3, 0)), "haswell"),
    "4x4": ((2, 20, 20, 64), 4, ((1, 2), (1, 2)), ""),
    "5x5": ((1, 21, 18, 48), 5, ((0, 0), (0, 0)), ""),
}


@functools.cache
def dense_layer(name):
    image, side, padding, cpu = LAYERS[name]
    w = np.random.default_rng(1).standard_normal((side, side, image[3], image[3] + 3), np.float32)
    return Layer(image, w / 32, padding, cpu=cpu)


@pytest.mark.parametrize("name", LAYERS)
def test_winograd_beside_one_odd_value(name, rng, cli, tmp_path):
    layer = dense_layer(name)
    assert layer.uses_winograd(cli, tmp_path)
    for value in np.nan, np.inf, -np.inf, F32.min, 1e8, 65535, 3000, 300, 100, 30:
        x = rng.uniform(0.5, 1, layer.image).astype(np.float32)
        for y, column in (0, 0), (7, 9), (-1, 4), (13, -1):
            x[-1, y, column, rng.integers(x.shape[3])] = value
        layer.check(x)


@pytest.mark.parametrize("name", LAYERS)
def test_winograd_beside_quiet_regions_and_at_any_scale(name, rng):
    layer = dense_layer(name)
    x = np.maximum(rng.standard_normal(layer.image, np.float32), 0)
    for factor in 0, 1e-6, 1e-3, 0.03:
        faded = x.copy()
        faded[:, 10:] *= factor
        faded[:, 2:7, 3:8] *= factor
        layer.check(faded)
    for scale in 0, 1e-34, 1e-10, 1e15, 1e37:
        layer.check(x * np.float32(scale))
    layer.check(x * np.exp(rng.normal(0, 3, (*layer.image[:3], 1))).astype(np.float32))


def test_winograd_with_channels_in_different_units(rng, cli, tmp_path):
    """Large values under small weights must not hide a spike in the other channels."""
    image, units = (1, 24, 24, 64), np.float32([1e6] * 48 + [1] * 16)
    w = rng.standard_normal((3, 3, 64, 64), np.float32) / units[:, None]
    w[:, :, 5], w[..., 9] = 0, 0
    layer = Layer(image, w, ((1, 1), (1, 1)))
    assert layer.uses_winograd(cli, tmp_path)
    x = rng.uniform(0.5, 1, image).astype(np.float32) * units
    x[0, 7, 7, 60], x[0, 15, 15, 5] = 1e6, F32.max
    layer.check(x)


@pytest.mark.parametrize("loud", [3, 4, 16])
@pytest.mark.parametrize("strength", [0, 1e-3, 0.03, 0.12, 0.3])
def test_loud_channels_that_some_filters_hardly_read_hide_no_spike(rng, loud, strength):
    w = rng.standard_normal((3, 3, 64, 64), np.float32)
    w[:, :, :loud, :32] *= strength
    layer = Layer((1, 24, 24, 64), w, ((0, 0), (0, 0)))
    for spike in 1e5, 4e5, 1e6, 3e6:
        x = rng.uniform(0.5, 1, layer.image).astype(np.float32)
        x[..., :loud] *= 1e5
        x[0, 2::7, 2::7, 20] = spike
        layer.check(x)


def test_zero_weights_over_a_sparse_image_give_zeros(rng):
    w, x = rng.standard_normal((3, 3, 64, 64), np.float32), np.zeros((1, 24, 24, 64), np.float32)
    w[0, 0, :4, 0] = 0
    x[0, ::3, ::3, :4] = 1
    Layer(x.shape, w, ((0, 0), (0, 0))).check(x)


@pytest.mark.parametrize(
    "mask",
    [
        np.pad([[1]], 1)[..., None, None],
        np.kron(np.eye(2), np.ones((32, 32))),
        np.full(64, 1e-36),
        np.where(np.arange(64) == 3, np.inf, 1),
    ],
    ids=["one tap", "two blocks", "tiny", "infinite"],
)
def test_sparse_or_extreme_filters_keep_their_values(mask, rng):
    w = (rng.uniform(0.5, 1, (3, 3, 64, 64)) * mask).astype(np.float32)
    x = rng.uniform(0.5, 1, (1, 24, 24, 64)).astype(np.float32)
    x[0, 7, 7] = 1e-6
    x[0, 12:, :, :32] *= 1e-6
    Layer(x.shape, w, ((0, 0), (0, 0))).check(x * np.float32(1e6))


@pytest.mark.parametrize("convolves", [False, True])
@pytest.mark.parametrize(
    ("deviation", "gamma"),
    [(2, 3), (0, 1), (1, 0), (1e-25, 1e25), (1e25, 1e-25), (np.inf, 1), (1, np.inf), (1, np.nan)],
)
def test_a_batch_norm_keeps_the_values_of_its_formula(target, convolves, deviation, gamma):
    w = np.float32([[1, 3, 1e20], [0, -3, 1]])
    x = np.float32([[1, 1], [0, 1], [1000001, 1000000], [1e-20, 0], [0, 1e25]])
    x = x[:4] * np.float32(1e-20) if gamma == 1e25 else x[[0, 1, 3, 4]] if gamma == 1e-25 else x[:4]
    mean, beta = np.float32([0, 1e-30, 0]), np.float32([0, 0, 0.5])
    deviations, gammas = np.float32([deviation, 10, 1]), np.float32([gamma, 1, 1e9])

    def function(x):
        if convolves:
            layout = "NHWC", "HWIO", "NHWC"
            y = lax.conv_general_dilated(
                x[None, None], w[None, None], (1, 1), "VALID", None, None, layout
            )
        else:
            y = x @ w
        return ((y - mean) / deviations * gammas + beta).reshape(-1, 3)

    expected = ((x.astype(float) @ w).astype(np.float32) - mean) / deviations * gammas + beta
    np.testing.assert_allclose(
        compiled(function, x, target=target)(x), expected, rtol=1e-5, atol=1e-28
    )


@pytest.mark.parametrize("logit", [-200, -103, -91, -70, 0, 87, 88, 100, np.nan])
def test_softmax_without_its_maximum(logit):
    def function(x):
        terms = jnp.exp(x)
        return terms / terms.sum(1, keepdims=True)

    x = np.float32([[logit] * 4, [0, 1, 2, logit]])
    expected = compiled(function, x, exact=True)(x)
    np.testing.assert_allclose(compiled(function, x)(x), expected, rtol=1e-5, atol=F32.tiny)
    assert not -104 < logit < 88 or np.allclose(expected[0], 0.25)


@pytest.mark.parametrize(
    ("left", "right"),
    [(2.0**-128, 2.0**18), (2.0**-128, 2.0**100), (2.0**100, 2.0**-130), (2.0**-70, 2.0**-70)],
)
@pytest.mark.parametrize(("m", "k", "n"), [(1, 64, 64), (37, 2101, 70)])
def test_products_of_bf16_keep_subnormals(rng, m, k, n, left, right):
    """Small multiples of a power of two, whose sums are exact in any order."""
    x = (rng.integers(0, 4, (m, k)) * left).astype(ml_dtypes.bfloat16)
    w = (rng.integers(-3, 4, (k, n)) * right).astype(ml_dtypes.bfloat16)

    def function(x):
        return jnp.dot(x, w, preferred_element_type=np.float32)

    np.testing.assert_array_equal(compiled(function, x)(x), x.astype(float) @ w.astype(float))
    compiled(function, x, cpu="znver4")  # This machine may lack the instruction that flushes.

"""CHLO's special functions against SciPy, and other corners of what JAX emits."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy import special

import tenon

# The function, SciPy's, and the range of each operand.
SPECIAL = {
    "lgamma": (lax.lgamma, special.gammaln, [(-9, 60)]),
    "digamma": (lax.digamma, special.digamma, [(-9, 60)]),
    "bessel_i1e": (lax.bessel_i1e, special.i1e, [(-60, 60)]),
    "erf_inv": (lax.erf_inv, special.erfinv, [(-1, 1)]),
    "zeta": (lax.zeta, special.zeta, [(1.1, 9), (0.1, 30)]),
    "polygamma": (
        lambda n, x: lax.polygamma(jnp.floor(n), x),
        lambda n, x: special.polygamma(n.astype(int), x),
        [(1, 6), (0.1, 30)],
    ),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(name, dtype, target, rng):
    function, by_scipy, ranges = SPECIAL[name]
    operands = [rng.uniform(*limits, 500).astype(dtype) for limits in ranges]
    with jax.enable_x64(True):
        actual = tenon.jit(function, target=target)(*operands)
    expected = by_scipy(*(x.astype(np.float64) for x in operands))
    # In f64, SciPy's own error is the larger one, and is absolute near a function's zeros.
    bound = {"rtol": 3 * 2.0**-23} if dtype == np.float32 else {"rtol": 1e-13, "atol": 1e-14}
    np.testing.assert_allclose(actual, expected, **bound)


@pytest.mark.parametrize("name", ["lgamma", "digamma", "bessel_i1e", "zeta", "polygamma", "fmod"])
def test_kernels_agree_with_the_library_over_all_magnitudes(name, rng):
    """The library, which folds constants, computes in extended precision."""
    edges = np.array([0, 1, 2, 3, 0.5, 8, 20, 1e-300, 1e300, np.inf, np.nan])
    x = np.concatenate([edges, -edges, 10 ** rng.uniform(-9, 9, 500), rng.uniform(-9, 25, 1500)])
    firsts = {
        "zeta": [-1, 0.5, 1, 1.001, 2, 2.5, 3, 9, 30, 300, np.inf, np.nan],
        "polygamma": [-1, 0, 0.5, 1, 2, 7, 18, 19, 200, np.nan],
        "fmod": [*x[:99], 1e17, 3e9],
    }
    operands = np.meshgrid(firsts[name], x) if name in firsts else [x]
    function = lax.rem if name == "fmod" else getattr(lax, name)
    with jax.enable_x64(True):
        source = jax.jit(function).lower(*operands).as_text()
    actual = tenon.compile(source)(*operands)
    expected = tenon.compile(source, {f"arg{i}": x for i, x in enumerate(operands)})()
    # Left of 0 these have zeros, where two terms cancel.
    cancels = (operands[-1] < 0) & (name in ("digamma", "zeta", "polygamma"))
    tolerance = {"fmod": 0, "zeta": 1e-13, "polygamma": 2e-13}.get(name, 3e-15)
    np.testing.assert_allclose(actual[~cancels], expected[~cancels], tolerance, 1e-290 * tolerance)
    np.testing.assert_allclose(actual[cancels], expected[cancels], 1e-11)


@pytest.mark.parametrize("name", ["lgamma", "digamma"])
def test_the_calls_that_newer_jax_writes_for_its_cpu(name):
    program = tenon.compile(f"""func.func @main(%x: tensor<3xf64>) -> tensor<3xf64> {{
      %y = stablehlo.custom_call @cpu_{name}_ffi(%x) : (tensor<3xf64>) -> tensor<3xf64>
      return %y : tensor<3xf64> }}""")
    x = np.array([0.3, 4, 50])
    np.testing.assert_allclose(program(x), SPECIAL[name][1](x), 1e-14)


def bits_of(algorithm, dtype, size):
    def draw(x, _):
        state = lax.bitcast_convert_type(x[0, :4], jnp.uint32)
        return lax.rng_bit_generator(state, (size, 3), dtype, algorithm)

    return draw


EXACT = {
    "next_after": lax.nextafter,
    "infinities": lambda x, y: (jnp.isinf(x / y), jnp.isposinf(x / y), jnp.isneginf(x / y)),
    "conj": lambda x, y: lax.conj(lax.complex(x, y)),
    "top_k": lambda x, _: lax.top_k(x, 5),
    "approx_max_k": lambda x, _: lax.approx_max_k(x, 3),
    "reduce_precision": lambda x, _: [lax.reduce_precision(x * 99, e, 3) for e in (2, 4, 8)],
    "ragged_dot": lambda x, y: lax.ragged_dot(
        jnp.round(x), jnp.round(jnp.stack([y.T, x.T])), jnp.int32([1, 2])
    ),
} | {
    f"{algorithm.name}_{dtype}_{size}": bits_of(algorithm, dtype, size)
    for algorithm in (lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_PHILOX)
    for dtype, size in (("uint8", 5), ("uint32", 4), ("uint32", 7))
}


@pytest.mark.parametrize("name", EXACT)
def test_the_same_bits_as_xla(name, target, rng):
    x, y = rng.standard_normal((2, 4, 19), np.float32)
    y[0, :5] = 0
    actual, expected = tenon.jit(EXACT[name], target=target)(x, y), jax.jit(EXACT[name])(x, y)
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_eigenvalues_of_a_badly_scaled_matrix(scale):
    roots = np.arange(1.0, 9.0) * scale
    companion = np.vstack([-np.poly(roots)[1:], np.eye(7, 8)])
    with jax.enable_x64(True):
        values, vectors = tenon.jit(jnp.linalg.eig)(companion)
    np.testing.assert_allclose(np.sort(values), roots, rtol=1e-8)
    np.testing.assert_allclose(companion @ vectors, vectors * values, rtol=1e-6)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_logsumexp(reverse, target, rng):
    x, order = rng.standard_normal((3, 1000), np.float32), slice(None, None, 1 - 2 * reverse)
    actual = tenon.jit(lambda x: lax.cumlogsumexp(x, 1, reverse), target=target)(x)
    expected = np.logaddexp.accumulate(x[:, order].astype(np.float64), 1)[:, order]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_quantized_types(target):
    kind = "tensor<2x2x!quant.uniform<i8:f32:1, {0.5:-3, 0.25:10}>>"
    program = tenon.compile(
        f"""func.func @main(%x: tensor<2x2xf32>) -> ({kind}, tensor<2x2xf32>) {{
          %q = stablehlo.uniform_quantize %x : (tensor<2x2xf32>) -> {kind}
          %sum = stablehlo.add %q, %q : {kind}
          %y = stablehlo.uniform_dequantize %sum : ({kind}) -> tensor<2x2xf32>
          return %q, %y : {kind}, tensor<2x2xf32> }}""",
        target=target,
    )
    stored, doubled = program(np.float32([[1.3, -1.1], [99, -99]]))
    assert stored.tolist() == [[0, 6], [127, -128]]
    assert doubled.tolist() == [[3, -2], [65, -34.5]]

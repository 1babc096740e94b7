"""The tuned factorisations and FFTs, at sizes around their blocks, against NumPy and SciPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax

import tenon

RNG = np.random.default_rng(0)
SHAPES = [(1, 1), (5, 3), (3, 5), (17, 17), (49, 100), (131, 97), (150, 150)]
SIZES = [1, 2, 13, 33, 150]
both_types = pytest.mark.parametrize("dtype", ["f8", "c16"])


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64(True):
        yield


def normal(shape, dtype):
    real, imag = RNG.standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(a):
    return a.conj().mT


def run(function, *inputs, **options):
    """Checks that one thread and three give the same bits."""
    jitted = tenon.jit(function, **options)
    try:
        tenon.set_thread_count(1)
        serial = jitted(*inputs)
        tenon.set_thread_count(3)
        parallel = jitted(*inputs)
    finally:
        tenon.set_thread_count(0)
    for a, b in zip(jax.tree.leaves(serial), jax.tree.leaves(parallel), strict=True):
        assert a.tobytes() == b.tobytes()
    return serial


def assert_near(actual, expected, tolerance=1e-12):
    assert actual.shape == expected.shape
    assert abs(actual - expected).max() <= tolerance * abs(expected).max()


def assert_orthonormal(columns):
    assert_near(adjoint(columns) @ columns, np.eye(columns.shape[-1]))


@both_types
@pytest.mark.parametrize("shape", SHAPES)
def test_lu_and_qr_are_lapacks_and_the_plain_solvers(shape, dtype, target):
    a = normal(shape, dtype)
    (lu, pivots, _), (q, r) = run(
        lambda a: (lax.linalg.lu(a), jnp.linalg.qr(a, "complete")), a, target=target
    )
    expected_lu, expected_pivots = scipy.linalg.lu_factor(a)
    assert_near(lu, expected_lu)
    np.testing.assert_array_equal(pivots, expected_pivots)
    for ours, theirs in zip((q, r), np.linalg.qr(a, "complete"), strict=True):
        assert_near(ours, theirs)


@both_types
@pytest.mark.parametrize("size", SIZES)
def test_cholesky_and_triangular_systems(size, dtype):
    def solve(a, b):
        factor = jnp.linalg.cholesky(a)
        sides = b, b[..., :1]
        return factor, [jax.scipy.linalg.cho_solve((factor, True), side) for side in sides]

    a, b = normal((2, size, size), dtype), normal((2, size, 101), dtype)
    a = a @ adjoint(a) + size * np.eye(size)
    factor, (many, one) = run(solve, a, b)
    assert_near(factor, np.linalg.cholesky(a))
    assert_near(many, np.linalg.solve(a, b))
    assert_near(one, np.linalg.solve(a, b[..., :1]))


def awkward(shape, dtype):
    """A random matrix, and those on which an iteration is most likely to stall or lose digits."""
    a = normal(shape, dtype)
    rows, columns = (10.0 ** np.linspace(0, -25, size) for size in shape)
    graded = rows[:, None] * a * columns
    low_rank = a[:, :2] @ a[: min(2, shape[1]), :] if min(shape) > 1 else a
    clustered = np.eye(*shape) + 1e-15 * a
    others = [np.zeros(shape), np.ones(shape), np.eye(*shape, k=1), a * 1e300, a * 1e-300]
    steep = rows[:, None] ** 5 * a * columns**5
    others += [steep, steep[::-1, ::-1]]
    return np.stack([a, graded, graded[::-1, ::-1], low_rank, clustered, *others]).astype(dtype)


@both_types
@pytest.mark.parametrize("size", SIZES)
def test_eigh(size, dtype):
    matrices = awkward((size, size), dtype)
    matrices = matrices / 2 + adjoint(matrices) / 2
    for a, values, vectors in zip(matrices, *run(jnp.linalg.eigh, matrices), strict=True):
        assert_near(values, np.linalg.eigvalsh(a))
        assert_near(vectors * values @ adjoint(vectors), a)
        assert_orthonormal(vectors)


@both_types
@pytest.mark.parametrize("shape", SHAPES)
def test_svd(shape, dtype):
    def all_forms(a):
        return jnp.linalg.svdvals(a), jnp.linalg.svd(a), jnp.linalg.svd(a, full_matrices=False)

    matrices = awkward(shape, dtype)
    only_values, *forms = run(all_forms, matrices)
    for form in forms:
        for a, alone, u, values, vh in zip(matrices, only_values, *form, strict=True):
            for found in alone, values:
                assert_near(found, np.linalg.svdvals(a))
            assert_near(u[:, : len(values)] * values @ vh[: len(values)], a)
            assert_orthonormal(u)
            assert_orthonormal(adjoint(vh))


def test_a_block_far_below_the_largest_element_is_solved_too():
    a = np.array([[1e40, 0, 0], [0, 2, 1], [0, 1, 2]])
    values, singular = run(lambda a: (jnp.linalg.eigvalsh(a), jnp.linalg.svdvals(a)), a)
    np.testing.assert_allclose(values, [1, 3, 1e40], 1e-14)
    np.testing.assert_allclose(singular, [1e40, 3, 1], 1e-14)


def test_a_subnormal_complex_matrix_has_the_factors_of_a_normal_one():
    a = normal((5, 5), "c16")
    (lu, _, _), (q, _) = run(lambda a: (lax.linalg.lu(a), jnp.linalg.qr(a)), a * 1e-310)
    assert_near(np.tril(lu, -1), np.tril(scipy.linalg.lu_factor(a)[0], -1), 1e-10)
    assert_near(q, np.linalg.qr(a)[0], 1e-10)


@both_types
def test_eig_with_vectors_and_without(dtype):
    a = normal((40, 40), dtype)
    alone, (values, left, right) = run(lambda a: (jnp.linalg.eigvals(a), lax.linalg.eig(a)), a)
    assert_near(np.sort(abs(alone)), np.sort(abs(np.linalg.eigvals(a))))
    assert_near(a @ right, right * values)
    assert_near(adjoint(left) @ a, values[:, None] * adjoint(left), 1e-10)


@pytest.mark.parametrize("size", [3, 70])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_matrix_gives_nan_and_spares_its_neighbour(size, bad):
    def all_of(a):
        return jnp.linalg.cholesky(-a * a), jnp.linalg.eigh(a)[0], jnp.linalg.svd(a)[1]

    a = np.stack([np.eye(size)] * 2)
    a[0, 2, 1] = a[0, 1, 2] = bad
    factor, *spectra = run(all_of, a)
    assert np.isnan(factor[:, *np.tril_indices(size)]).all()
    for values in spectra:
        assert np.isnan(values[0]).all() and (values[1] == 1).all()
    singular = np.ones((size, size))
    assert not np.isfinite(run(jnp.linalg.solve, singular, np.arange(float(size)))).any()
    assert run(jnp.linalg.det, singular) == 0


# Each radix, a length with a large prime factor, and those that are cut into a matrix.
@pytest.mark.parametrize("length", [1, 2, 7, 60, 61, 67, 256, 1155, 2018, 10_000])
@pytest.mark.parametrize(("real", "tolerance"), [("f4", 2e-7), ("f8", 5e-15)])
def test_fourier_transforms(length, real, tolerance):
    def all_of(fft, x, z):
        halves = z[..., : length // 2 + 1]
        along_last = [fft.fft(z), fft.ifft(z), fft.rfft(x), fft.irfft(halves, length)]
        return [*along_last, fft.fft(z[0, 0]), fft.rfft(x[0, 0]), fft.fft2(z.mT), fft.rfft2(x)]

    x = normal((2, 11, length), real)
    z = x + 1j * normal(x.shape, real)
    results = run(lambda x, z: all_of(jnp.fft, x, z), x, z)
    for ours, theirs in zip(results, all_of(np.fft, x.astype("f8"), z.astype("c16")), strict=True):
        assert ours.real.dtype == real
        assert_near(ours, theirs, tolerance)


def test_a_nan_stays_in_its_own_signal():
    x = normal((9, 32), "f4")
    x[4, 0] = np.nan
    assert np.isnan(run(jnp.fft.rfft, x)).any(1).tolist() == [row == 4 for row in range(9)]

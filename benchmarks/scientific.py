"""`scientific.py [NAME...]`: scientific kernels, on Tenon's JAX device and on XLA's CPU.

Each line gives the two medians in milliseconds, their ratio, and the largest difference between the
results, relative to the largest result. The arrays are already on the device.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import lax

Kernel = tuple[Callable[..., Any], list[Any]]
KERNELS: dict[str, Callable[[], Kernel]] = {}
RANDOM = np.random.default_rng(0)
ROUNDS, ROUND_SECONDS = 2, 0.3


def kernel(make: Callable[[], Kernel]) -> Callable[[], Kernel]:
    KERNELS[make.__name__] = make
    return make


def normal(*shape: int, dtype: str = "f4") -> Any:
    values: Any = RANDOM.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * RANDOM.standard_normal(shape)
    return values.astype(dtype)


@kernel
def split_step_c128() -> Kernel:
    def step(wave: Any, potential: Any) -> Any:
        wave = jnp.fft.fft2(wave * jnp.exp(-1j * (potential + abs(wave) ** 2)))
        return jnp.fft.ifft2(wave / (1 + 1j * potential))

    return step, [normal(512, 512, dtype="c16"), normal(512, 512, dtype="f8")]


@kernel
def fft_of_prime_length() -> Kernel:
    return jnp.fft.fft, [normal(64, 4099, dtype="c8")]


@kernel
def one_long_rfft() -> Kernel:
    return jnp.fft.rfft, [normal(1_000_000)]


@kernel
def complex_functions() -> Kernel:
    return lambda z: jnp.log(z) * jnp.sqrt(z) + jnp.tanh(z), [normal(300_000, dtype="c8")]


@kernel
def inverse_f32() -> Kernel:
    return jnp.linalg.inv, [normal(600, 600) + 50 * np.eye(600, dtype="f4")]


@kernel
def hermitian_eigh_c128() -> Kernel:
    def rebuild(a: Any) -> Any:
        values, vectors = jnp.linalg.eigh(a)
        return (vectors * jnp.sin(values)) @ vectors.conj().T

    return rebuild, [normal(200, 200, dtype="c16")]


@kernel
def eigenvalues_f64() -> Kernel:
    return lambda a: jnp.sort(abs(jnp.linalg.eigvals(a))), [normal(150, 150, dtype="f8")]


@kernel
def many_small_cholesky() -> Kernel:
    a = normal(2000, 12, 12)
    return jnp.linalg.cholesky, [a @ a.mT + 12 * np.eye(12, dtype="f4")]


@kernel
def log_gamma_f64() -> Kernel:
    special = jsp.special
    return lambda x: special.gammaln(x) + special.digamma(x), [abs(normal(200_000, dtype="f8")) * 5]


@kernel
def k_means_step() -> Kernel:
    def step(points: Any, centres: Any) -> Any:
        nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
        return jax.ops.segment_sum(points, nearest, len(centres))

    return step, [normal(50_000, 16, dtype="f8"), normal(32, 16, dtype="f8")]


@kernel
def whole_reductions() -> Kernel:
    return lambda x: (x.var(), jnp.argmax(x), jsp.special.logsumexp(x)), [normal(4_000_000)]


@kernel
def interpolation() -> Kernel:
    return jnp.interp, [normal(200_000), np.sort(normal(5000)), normal(5000)]


@kernel
def runge_kutta_f64() -> Kernel:
    def slope(y: Any) -> Any:
        return jnp.stack([y[1], -jnp.sin(y[0]) - 0.1 * y[1]])

    def step(_: Any, y: Any) -> Any:
        first = slope(y)
        second = slope(y + 0.0005 * first)
        third = slope(y + 0.0005 * second)
        return y + (first + 2 * second + 2 * third + slope(y + 0.001 * third)) / 6000

    return lambda y: lax.fori_loop(0, 10_000, step, y), [np.array([1.0, 0.0])]


def median_ms(function: Callable[..., Any], arguments: list[Any]) -> float:
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        start = time.perf_counter()
        jax.block_until_ready(function(*arguments))
        times.append(time.perf_counter() - start)
    time.sleep(ROUND_SECONDS / 2)  # OpenBLAS's threads spin for a while after a call.
    return statistics.median(times) * 1e3


def measure(name: str) -> float:
    function, arrays = KERNELS[name]()
    jitted = jax.jit(function)
    sides = [jax.device_put(arrays, jax.devices(platform)[0]) for platform in ("tenon", "cpu")]
    results = [jax.device_get(jax.tree.leaves(jitted(*arguments))) for arguments in sides]
    error = max(abs(a - b).max() / abs(b).max() for a, b in zip(*results, strict=True))
    rounds = [[median_ms(jitted, arguments) for arguments in sides] for _ in range(ROUNDS)]
    ours, theirs = np.min(rounds, axis=0)
    print(f"{name:24}{ours:9.3f}{theirs:9.3f}{ours / theirs:7.2f}{error:10.1e}", flush=True)
    return float(ours / theirs)


def main(names: list[str]) -> None:
    jax.config.update("jax_enable_x64", True)
    print(f"{'kernel':24}{'tenon':>9}{'xla':>9}{'ratio':>7}{'error':>10}")
    ratios = [measure(name) for name in names or KERNELS]
    print(f"{'geometric mean':42}{statistics.geometric_mean(ratios):7.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])

"""Elementwise functions, products and distances."""

import math
from typing import Any

import torch
from torch import Tensor

from tenon._torch.decompositions.table import aten, decomposes


@decomposes("rsub.Scalar", widens=False)
def subtract_from(x: Tensor, number: Any, alpha: Any = 1) -> Any:
    return aten.sub.Tensor(
        torch.full((), number, dtype=torch.result_type(x, number)), x, alpha=alpha
    )


@decomposes("polar")
def polar(magnitude: Tensor, angle: Tensor) -> Any:
    return torch.complex(magnitude * angle.cos(), magnitude * angle.sin())


def _power_of_two(exponent: Tensor) -> Tensor:
    """In f64, for an exponent from -1022 to 1023."""
    return ((exponent + 1023) << 52).view(torch.float64)


@decomposes("frexp.Tensor")
def frexp(x: Tensor) -> Any:
    """The exponent is in the bits of an f64, once a subnormal has been scaled up."""
    x = x.double()
    shift = torch.where(x.abs() < 2**-1022, 64, 0)
    bits = (x * _power_of_two(shift)).view(torch.int64)
    field = 0x7FF << 52
    mantissa = ((bits & ~field) | (1022 << 52)).view(torch.float64)
    is_plain = x.isfinite() & (x != 0)
    return mantissa.where(is_plain, x), (((bits & field) >> 52) - 1022 - shift) * is_plain


@decomposes("hardshrink_backward")
def hardshrink_backward(grad: Tensor, x: Tensor, limit: float) -> Any:
    return grad.masked_fill(x.abs() <= limit, 0)


@decomposes("special_spherical_bessel_j0")
def spherical_bessel_j0(x: Tensor) -> Any:
    return torch.where(x == 0, 1, torch.where(x.isinf(), 0, x.sin() / x))


@decomposes("special_erfcx")
def erfcx(x: Tensor) -> Any:
    """Where `exp(x * x)` would overflow, a few terms of the asymptotic series are exact."""
    x = x.double()
    ratio, series = 1 / (2 * x * x), torch.ones_like(x)
    for odd in range(15, 0, -2):
        series = 1 - odd * ratio * series
    return torch.where(x < 25, (x * x).exp() * x.erfc(), series / (x * math.sqrt(math.pi)))


@decomposes("special_ndtri")
def normal_quantile(chance: Tensor) -> Any:
    """`2p - 1` has lost the digits of a small `p`, so Newton's method restores them."""
    tail = torch.minimum(chance, 1 - chance).double()
    x = torch.where(tail < 1e-10, -(-2 * tail.log()).sqrt(), math.sqrt(2) * (2 * tail - 1).erfinv())
    for _ in range(4):
        # The distribution's function, over its density.
        ratio = erfcx(-x / math.sqrt(2)) * math.sqrt(math.pi / 2)
        x = x - ((ratio / math.sqrt(2 * math.pi)).log() - x * x / 2 - tail.log()) * ratio
    return x.where(tail != 0, -math.inf).where(tail != 0.5, 0) * torch.where(chance > 0.5, -1, 1)


@decomposes("special_i0e")
def scaled_bessel_i0(x: Tensor) -> Any:
    """The mean of `exp(|x| (cos t - 1))` over a period, for which a few even steps are exact. A
    large `x` would need more of them, and there the asymptotic series is exact.
    """
    x, steps, series_from = x.double().abs(), 32, 30
    angles = (torch.arange(steps, dtype=x.dtype) + 0.5) * (math.pi / steps)
    integral = (x[..., None] * (angles.cos() - 1)).exp().mean(-1)
    series = torch.ones_like(x)
    for term in range(20, 0, -1):
        series = 1 + series * ((2 * term - 1) ** 2 / (8 * term)) / x
    return torch.where(x < series_from, integral, series / (2 * math.pi * x).sqrt())


@decomposes("i0 special_modified_bessel_i0")
def bessel_i0(x: Tensor) -> Any:
    return scaled_bessel_i0(x) * x.double().abs().exp()


@decomposes("special_i1 special_modified_bessel_i1")
def bessel_i1(x: Tensor) -> Any:
    x = x.double()
    return torch.special.i1e(x) * x.abs().exp()


@decomposes("addbmm")
def addbmm(x: Tensor, left: Tensor, right: Tensor, beta: Any = 1, alpha: Any = 1) -> Any:
    return torch.addmm(
        x, left.transpose(0, 1).flatten(1), right.flatten(0, 1), beta=beta, alpha=alpha
    )


@decomposes("mv dot", widens=False)
def vector_product(x: Tensor, vector: Tensor) -> Any:
    return torch.mm(x if x.ndim == 2 else x[None], vector[:, None])


@decomposes("_cdist_forward")
def distances(x: Tensor, y: Tensor, p: float, compute_mode: Any = None) -> Any:
    differences = x.unsqueeze(-2) - y.unsqueeze(-3)
    if differences.numel() == 0:
        return differences.sum(-1)
    return torch.linalg.vector_norm(differences, p, -1)


@decomposes("_cdist_backward")
def distances_backward(grad: Tensor, x: Tensor, y: Tensor, p: float, distance: Tensor) -> Any:
    differences, distance = x.unsqueeze(-2) - y.unsqueeze(-3), distance.unsqueeze(-1)
    if p == math.inf:
        slopes = differences.abs() == distance
    else:
        slopes = (differences.abs() / distance) ** (p - 1) * (p != 0)
    shares = torch.where((differences == 0) | (distance == 0), 0, differences.sign() * slopes)
    return (shares * grad.unsqueeze(-1)).sum(-2)


@decomposes("_pdist_forward")
def pair_distances(x: Tensor, p: float = 2) -> Any:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return distances(x, x, p)[first, second]


@decomposes("_pdist_backward")
def pair_distances_backward(grad: Tensor, x: Tensor, p: float, distance: Tensor) -> Any:
    count = x.shape[0]
    upper = x.new_zeros(count, count).index_put(tuple(torch.triu_indices(count, count, 1)), grad)
    return distances_backward(upper + upper.T, x, x, p, distances(x, x, p))

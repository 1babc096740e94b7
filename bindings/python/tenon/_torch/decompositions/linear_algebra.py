"""`torch.linalg`, from the factorisations that the compiler has rules for.

Those compute in double precision, and so do the formulas here that lose digits on the way.
"""

from typing import Any

import torch
from torch import Tensor, linalg

from tenon._torch.checks import require
from tenon._torch.decompositions.table import aten, decomposes
from tenon._torch.recording import Recording, Size

FAILURES = {
    "cholesky": "the input is not positive-definite, in its leading minor of order {0}",
    "inv": "the input is singular, since its diagonal element {0} is zero",
    "solve": "the input is singular",
    "lu_factor": "U[{0},{0}] is zero, so solving with these factors would divide by zero",
}


def _double(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float64))


def _identity_like(a: Tensor, columns: int) -> Tensor:
    return torch.eye(a.shape[-2], columns, dtype=a.dtype).expand(*a.shape[:-1], columns)


@decomposes("_linalg_check_errors")
def check_status(status: Tensor, name: str, is_matrix: bool = True) -> None:
    function = name.rpartition(".")[2].removesuffix("_ex")
    failure = FAILURES.get(function, "the algorithm has failed, with the status {0}")
    require(status == 0, f"{name}: {failure}", status, kind="LinAlgError")


@decomposes("linalg_cholesky_ex")
def cholesky(a: Tensor, upper: bool = False, check_errors: bool = False) -> Any:
    factor, status = aten.linalg_cholesky_ex(a, upper=upper)
    if check_errors:
        check_status(status, "linalg.cholesky_ex")
    return factor, status


@decomposes("cholesky")
def checked_cholesky(a: Tensor, upper: bool = False) -> Any:
    return linalg.cholesky(a, upper=upper)


@decomposes("cholesky_solve")
def cholesky_solve(rhs: Tensor, factor: Tensor, upper: bool = False) -> Any:
    lower = _double(factor.mH if upper else factor)
    halfway = linalg.solve_triangular(lower, _double(rhs), upper=False)
    return linalg.solve_triangular(lower.mH, halfway, upper=True)


@decomposes("cholesky_inverse")
def cholesky_inverse(factor: Tensor, upper: bool = False) -> Any:
    require(
        factor.diagonal(0, -2, -1) != 0,
        "cholesky_inverse: the input is singular",
        kind="LinAlgError",
    )
    return cholesky_solve(_identity_like(factor, factor.shape[-1]), factor, upper)


@decomposes("triangular_solve")
def triangular_solve(
    rhs: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    x = linalg.solve_triangular(
        a.mT if transpose else a, rhs, upper=upper != transpose, unitriangular=unitriangular
    )
    return x, a.expand(*x.shape[:-2], -1, -1)


@decomposes("linalg_lu_factor_ex")
def lu_factor(a: Tensor, pivot: bool = True, check_errors: bool = False) -> Any:
    factors, pivots, status = aten.linalg_lu_factor_ex(a, pivot=pivot)
    if check_errors:
        check_status(status, "linalg.lu_factor_ex")
    return factors, pivots, status


def _row_order(pivots: Tensor, size: int) -> Tensor:
    """The row of the matrix that each row of its factors' product is."""
    require(
        (pivots >= 1) & (pivots <= size), "the pivot {0} is not between 1 and {1}", pivots, size
    )
    order = torch.empty((*pivots.shape[:-1], size), dtype=torch.int64)
    Recording.current().record("tenon.row_order", {"pivots": pivots, "size": Size(size)}, order)
    return order


@decomposes("lu_unpack")
def lu_unpack(
    factors: Tensor, pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> Any:
    rows, least = factors.shape[-2], torch.sym_min(*factors.shape[-2:])
    permutation = None
    if unpack_pivots:
        permutation = torch.arange(rows)[:, None] == _row_order(pivots, rows).unsqueeze(-2)
    lower = factors[..., :least].tril(-1) + _identity_like(factors, least)
    return permutation, lower, factors[..., :least, :].triu()


@decomposes("linalg_lu")
def lu(a: Tensor, pivot: bool = True) -> Any:
    factors, pivots, _ = aten.linalg_lu_factor_ex(a, pivot=pivot)
    return lu_unpack(factors, pivots)


@decomposes("linalg_lu_solve")
def lu_solve(
    factors: Tensor, pivots: Tensor, rhs: Tensor, left: bool = True, adjoint: bool = False
) -> Any:
    if not left:
        return lu_solve(factors, pivots, rhs.mH, adjoint=not adjoint).mH
    factors = _double(factors)
    rhs = _double(rhs).expand(*torch.broadcast_shapes(factors.shape[:-2], rhs.shape[:-2]), -1, -1)
    order = _row_order(pivots, factors.shape[-1]).unsqueeze(-1).expand(rhs.shape)
    if adjoint:
        x = linalg.solve_triangular(factors.mH, rhs, upper=False)
        x = linalg.solve_triangular(factors.mH, x, upper=True, unitriangular=True)
        return torch.zeros_like(x).scatter(-2, order, x)
    x = linalg.solve_triangular(factors, rhs.gather(-2, order), upper=False, unitriangular=True)
    return linalg.solve_triangular(factors, x, upper=True)


@decomposes("_linalg_solve_ex")
def solve(a: Tensor, rhs: Tensor, left: bool = True, check_errors: bool = False) -> Any:
    factors, pivots, status = aten.linalg_lu_factor_ex(_double(a))
    if check_errors:
        check_status(status, "linalg.solve_ex")
    is_vector = rhs.ndim == 1 or rhs.shape == a.shape[:-1]
    x = lu_solve(factors, pivots, rhs[..., None] if is_vector else rhs, left)
    return x, factors, pivots, status


@decomposes("linalg_inv_ex")
def inverse(a: Tensor, check_errors: bool = False) -> Any:
    x, _, _, status = solve(a, _identity_like(a, a.shape[-1]))
    if check_errors:
        check_status(status, "linalg.inv_ex")
    return x, status


def _determinant_factors(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The numbers whose product is the determinant, and the factorisation that they are from."""
    factors, pivots, _ = aten.linalg_lu_factor_ex(_double(a))
    diagonal = factors.diagonal(0, -2, -1)
    return diagonal.where(pivots == torch.arange(a.shape[-1]) + 1, -diagonal), factors, pivots


@decomposes("_linalg_det")
def determinant(a: Tensor) -> Any:
    numbers, *factorisation = _determinant_factors(a)
    return numbers.prod(-1), *factorisation


@decomposes("_linalg_slogdet")
def log_determinant(a: Tensor) -> Any:
    numbers, *factorisation = _determinant_factors(a)
    return numbers.sgn().prod(-1), numbers.abs().log().sum(-1), *factorisation


@decomposes("linalg_householder_product")
def householder_product(reflectors: Tensor, scales: Tensor) -> Any:
    return torch.ormqr(reflectors, scales, _identity_like(reflectors, reflectors.shape[-1]))


@decomposes("linalg_qr")
def qr(a: Tensor, mode: str = "reduced") -> Any:
    a, least = _double(a), torch.sym_min(*a.shape[-2:])
    # Fake tensors cannot run `geqrf` at symbolic sizes.
    reflectors, scales = torch.empty_like(a), a.new_empty(*a.shape[:-2], least)
    Recording.current().record("geqrf", {"self": a}, (reflectors, scales))
    size = a.shape[-2] if mode == "complete" else least
    q = torch.ormqr(reflectors, scales, _identity_like(reflectors, size))
    return q, reflectors[..., :size, :].triu()


def _require_finite(a: Tensor, name: str) -> None:
    require(a.isfinite(), f"{name}: the input has the element {{0}}", a, kind="LinAlgError")


@decomposes("_linalg_svd")
def svd(a: Tensor, *args: Any, **kwargs: Any) -> Any:
    _require_finite(a, "linalg.svd")
    return NotImplemented


@decomposes("linalg_eig")
def eig(a: Tensor) -> Any:
    _require_finite(a, "linalg.eig")
    return NotImplemented


@decomposes("_linalg_eigvals")
def eigenvalues(a: Tensor) -> Any:
    return linalg.eig(a).eigenvalues


def _pseudoinverse(a: Tensor, absolute: Any, relative: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Also which singular values count, and all of them."""
    u, values, vh = linalg.svd(_double(a), full_matrices=False)
    counts = (values > absolute) & (values > relative * values[..., :1])
    return (vh.mH * values.reciprocal().where(counts, 0).unsqueeze(-2)) @ u.mH, counts, values


def _rounding_error(a: Tensor) -> Any:
    return torch.finfo(a.dtype).eps * torch.sym_max(*a.shape[-2:])


@decomposes("linalg_pinv.atol_rtol_tensor")
def pseudoinverse(
    a: Tensor, atol: Tensor | None = None, rtol: Tensor | None = None, hermitian: bool = False
) -> Any:
    absolute = torch.zeros(()) if atol is None else atol[..., None]
    relative = (absolute <= 0).double() * _rounding_error(a) if rtol is None else rtol[..., None]
    return _pseudoinverse(a.tril() + a.tril(-1).mH if hermitian else a, absolute, relative)[0]


@decomposes("linalg_polar")
def polar_factors(a: Tensor) -> Any:
    u, values, vh = linalg.svd(_double(a), full_matrices=False)
    return u @ vh, (vh.mH * values.unsqueeze(-2)) @ vh


@decomposes("linalg_matrix_sqrth")
def hermitian_root(a: Tensor) -> Any:
    values, vectors = linalg.eigh(_double(a))
    return (vectors * values.clamp(min=0).sqrt().unsqueeze(-2)) @ vectors.mH


@decomposes("linalg_matrix_exp")
def matrix_exp(a: Tensor) -> Any:
    """Taylor's series for `a / 2^k`, whose norm is at most 1, and then `k` squarings."""
    a, terms, most_squarings = _double(a), 18, 64
    norm = linalg.matrix_norm(a, 1, keepdim=True)
    squarings = norm.log2().ceil().clamp(0, most_squarings)
    scaled, result = a / squarings.exp2(), _identity_like(a, a.shape[-1])
    for power in range(terms, 0, -1):
        result = _identity_like(a, a.shape[-1]) + scaled @ result / power
    for done in range(most_squarings):
        result = torch.where(done < squarings, result @ result, result)
    return result.where(norm <= 2.0**most_squarings, torch.nan)

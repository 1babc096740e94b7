// The orthogonal polynomials of `torch.special`, whose degrees are a tensor.
#include "compiler/frontends/aten/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

/// The values at `x` of the polynomials of the degrees `k` and `k - 1`.
struct Terms {
  Tensor x, k, last, beforeLast;
};
/// Gives the value for the degree `k + 1`.
using Recurrence = Tensor (*)(Terms);

Tensor chebyshev(Terms t) { return 2 * t.x * t.last - t.beforeLast; }
Tensor physicistsHermite(Terms t) { return 2 * (t.x * t.last - t.k * t.beforeLast); }
Tensor probabilistsHermite(Terms t) { return t.x * t.last - t.k * t.beforeLast; }
Tensor laguerre(Terms t) { return ((2 * t.k + 1 - t.x) * t.last - t.k * t.beforeLast) / (t.k + 1); }
Tensor legendre(Terms t) { return ((2 * t.k + 1) * t.x * t.last - t.k * t.beforeLast) / (t.k + 1); }

/// The polynomial of degree 0 is 1, and that of degree 1 is `slope * x + offset`. A shifted one has
/// `2x - 1` in place of `x`. A negative degree gives 0.
template <Recurrence next, int slope, int offset, bool isShifted = false>
Results polynomial(const Call &op) {
  ttir::Builder &b = op.b;
  Tensor x = operand(op, "x").to(b.builder.getF64Type()).broadcastTo(op.shape());
  if (isShifted)
    x = 2 * x - 1;
  Tensor degree = operand(op, "n").toIndex();
  Tensor highest = degree.flatten().max(0).reshape({});

  enum : uint8_t { Degree, Last, BeforeLast };
  auto goesOn = [&](ValueRange state) {
    return ttir::Builder::Values{Tensor(b, state[Degree]) < highest};
  };
  auto advance = [&](ValueRange state) {
    Tensor k(b, state[Degree]), last(b, state[Last]), beforeLast(b, state[BeforeLast]);
    Tensor following = next({x, k.to(x.element()), last, beforeLast});
    return ttir::Builder::Values{k + 1, where(k < degree, following, last), last};
  };
  Tensor ones = scalarLike(x, 1).broadcastTo(op.shape());
  auto end = b.whileLoop({scalarLike(highest, 1), slope * x + offset, ones}, goesOn, advance);
  return where(degree < 0, 0, where(equal(degree, 0), ones, Tensor(b, end[Last])));
}

} // namespace

Rules polynomialRules() {
  return {
      {"special_chebyshev_polynomial_t", polynomial<chebyshev, 1, 0>},
      {"special_chebyshev_polynomial_u", polynomial<chebyshev, 2, 0>},
      {"special_chebyshev_polynomial_v", polynomial<chebyshev, 2, -1>},
      {"special_chebyshev_polynomial_w", polynomial<chebyshev, 2, 1>},
      {"special_shifted_chebyshev_polynomial_t", polynomial<chebyshev, 1, 0, true>},
      {"special_shifted_chebyshev_polynomial_u", polynomial<chebyshev, 2, 0, true>},
      {"special_shifted_chebyshev_polynomial_v", polynomial<chebyshev, 2, -1, true>},
      {"special_shifted_chebyshev_polynomial_w", polynomial<chebyshev, 2, 1, true>},
      {"special_hermite_polynomial_h", polynomial<physicistsHermite, 2, 0>},
      {"special_hermite_polynomial_he", polynomial<probabilistsHermite, 1, 0>},
      {"special_laguerre_polynomial_l", polynomial<laguerre, -1, 1>},
      {"special_legendre_polynomial_p", polynomial<legendre, 1, 0>},
  };
}

} // namespace tenon::aten

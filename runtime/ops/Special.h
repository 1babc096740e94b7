// The special functions that the C++ library lacks, in a precision with bits to spare for f64.
#pragma once

namespace tenon::runtime {

/// NaN at the poles: 0 and the negative integers.
long double digamma(long double x);

/// Hurwitz's: the sum of `(q + k)^-s` over all k >= 0. NaN where that has no real limit.
long double zeta(long double s, long double q);

/// Derivative `n` of digamma. NaN unless `n` is a natural number.
long double polygamma(long double n, long double x);

/// `exp(-|x|) * I1(x)`, where I1 is the modified Bessel function of the first kind.
long double besselI1e(long double x);

} // namespace tenon::runtime

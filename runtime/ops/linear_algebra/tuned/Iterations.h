// The QR iterations that finish an eigenvalue or singular value decomposition. Each takes a matrix
// whose largest elements are near 1, leaves the values in `main` in no order, and says whether it
// has converged. It fills the vectors, unless they have no rows, with the product of its rotations.
#pragma once

#include "runtime/ops/linear_algebra/tuned/Householder.h"

namespace tenon::runtime::tuned {

bool diagonalizeTridiagonal(Diagonals &matrix, View<double> vectors);

/// Some of the values may be negative.
bool diagonalizeBidiagonal(Diagonals &matrix, View<double> left, View<double> right);

} // namespace tenon::runtime::tuned

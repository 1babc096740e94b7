// Where a JAX program wants its parameters and results. A compiled program takes and gives whole,
// row-major tensors, and the JAX device does the rest. This needs none of MLIR's headers.
#pragma once

#include "base/Tensor.h"

namespace tenon {

struct Placement {
  bool isWhole() const { return tileOfDevice.empty(); }

  /// A token only orders effects, and is no input or result of the compiled program.
  bool isToken = false;
  std::string memoryKind = "device";
  /// The dimensions, from the one whose elements are adjacent. Empty for row-major.
  base::Dims minorToMajor;
  /// Into how many tiles each dimension is cut.
  base::Dims tiles;
  /// For each device, the number of its tile in row-major order. Empty if each has the whole.
  base::Dims tileOfDevice;
};

struct Boundary {
  std::vector<Placement> parameters, results;
};

} // namespace tenon

// The activations, which are ops of their own and also attributes of recurrent and fused ops.
#pragma once

#include "compiler/frontends/onnx/Node.h"

namespace tenon::onnx {

struct Activation {
  llvm::StringRef name;
  Tensor (*formula)(Tensor x, double first, double second);
  /// The names of its parameters, as far as it has any, and their defaults.
  std::array<std::pair<llvm::StringRef, double>, 2> parameters = {};
};

/// The case of the name does not matter.
const Activation &activationNamed(llvm::StringRef name);

/// The one that the node's attribute `activation` names, if any. Parameters past those given have
/// their defaults.
Tensor applyActivation(const Node &node, Tensor x, llvm::ArrayRef<double> parameters);

} // namespace tenon::onnx

// What the checks in a program expect. They are judged here, outside the compiler under test.
#pragma once

#include "compiler/driver/Compile.h"

#include <optional>

namespace tenon::cli {

struct Expectation {
  enum Rule : uint8_t { Equal, WithinTolerance, WithinUlps };

  /// The check's name and line.
  std::string subject;
  Rule rule = Equal;
  double tolerance = 0;
  uint64_t fewestUlps = 0, mostUlps = 0;
  /// The expected value if it is an attribute. If not, it is the result after the actual value.
  std::optional<base::Tensor> constant;

  /// Throws if it does not hold, naming the first element that differs.
  void verify(const base::Tensor &actual, const base::Tensor &expected) const;
};

/// Removes the checks that `entry` reaches, and makes their operands its first results, in order.
/// Emits an error and returns nothing if that cannot be done.
std::optional<std::vector<Expectation>> liftChecks(mlir::ModuleOp module, const std::string &entry);

} // namespace tenon::cli

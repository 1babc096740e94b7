// States the specification's constraints. Each check reports its own failure and returns whether it
// holds, so in a chain of `&&` a check may rely on those before it.
#pragma once

#include "compiler/frontends/stablehlo/Types.h"
#include "compiler/ttir/ir/Shapes.h"

#include "mlir/IR/Operation.h"

namespace tenon::stablehlo {

using ttir::Ints;
using ttir::join;
using ttir::otherDims;
using ttir::pick;

/// `[2, ?, 3]`
inline std::string show(const Shape &values) { return values.str(); }

// The static ops hold sizes as lists of integers. Where one stands in for a dynamic op and a list
// is symbolic, it holds zeros, and the sizes are in an attribute beside it.

void setSizes(mlir::NamedAttrList &attributes, mlir::MLIRContext *context, llvm::StringRef name,
              const Shape &sizes);
/// Empty unless the list `name` of `op` is symbolic.
std::optional<Shape> symbolicSizes(mlir::Operation *op, llvm::StringRef name);
Shape sizesOf(mlir::Operation *op, llvm::StringRef name);

class Checker {
public:
  using Text = llvm::StringRef;

  explicit Checker(mlir::Operation *op) : op(op) {}

  /// `label` is the specification's: "C3" for a constraint or "I1" for an input. It is empty for
  /// an op that the specification does not have.
  template <class... Parts>
  bool require(Text label, bool holds, const Parts &...message) {
    if (!holds)
      (violation(label) << ... << message);
    return holds;
  }

  bool equal(Text label, Text what, int64_t given, int64_t expected);
  // What depends on symbolic sizes is left for each call to check.
  bool equal(Text label, Text what, Size given, Size expected);
  bool equal(Text label, Text what, const Shape &given, const Shape &expected);

  // Lists of integers.
  bool count(Text label, Text what, const Shape &values, int64_t expected);
  bool atLeast(Text label, Text what, const Shape &values, int64_t least);
  /// `0 <= values <= limits`, pair by pair.
  bool within(Text label, Text what, const Shape &values, const Shape &limits);
  /// `0 <= dims < rank`
  bool inRange(Text label, Text what, Ints dims, int64_t rank);
  bool unique(Text label, Text what, Ints values);
  bool sorted(Text label, Text what, Ints values);

  // Every one of `tensors`.
  bool shape(Text label, Text what, mlir::ValueRange tensors, const Shape &expected);
  bool element(Text label, Text what, mlir::ValueRange tensors, mlir::Type expected);
  bool type(Text label, Text what, mlir::ValueRange tensors, mlir::Value like);
  bool types(Text label, Text what, mlir::TypeRange given, mlir::TypeRange expected);

  bool signature(Text label, Text what, mlir::Region &region, mlir::TypeRange arguments,
                 mlir::TypeRange results);
  /// The body of a reduction or scatter of `inputs`, which may promote their elements.
  bool combiner(Text label, Text what, mlir::Region &region, mlir::ValueRange inputs);
  /// The results have the element types that a checked combiner gives.
  bool combined(Text label, mlir::Region &region);

private:
  mlir::InFlightDiagnostic violation(Text label);

  mlir::Operation *op;
};

mlir::LogicalResult verifyConstraints(mlir::Operation *op);

} // namespace tenon::stablehlo

// Constant tensors and scalars, between MLIR's attributes and the runtime's bytes.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"

namespace tenon {

/// Of the entry's last arguments: the first value of a variable, which lives from one run to the
/// next. As many results at the end give the next values.
inline constexpr llvm::StringLiteral variableAttr = "tenon.variable";
/// Beside that: the variable begins as random bytes in each session.
inline constexpr llvm::StringLiteral randomVariableAttr = "tenon.random_variable";

/// The bits of each number in element `index` (two for a complex one), the first in the low bits.
llvm::APInt elementBits(mlir::ElementsAttr tensor, int64_t index);

/// The bits of an integer or float attribute.
llvm::APInt scalarBits(mlir::TypedAttr scalar);

/// The inverse of `scalarBits`.
mlir::TypedAttr scalarOf(mlir::Type element, const llvm::APInt &bits);

/// A tensor whose every element has these bits.
mlir::DenseElementsAttr splatOf(mlir::ShapedType type, const llvm::APInt &bits);

/// The value of an integer or float attribute, in a format that holds every one exactly.
llvm::APFloat exactValue(mlir::TypedAttr scalar);

/// The nearest value of a float type, or the truncated one of an integer type. A value beyond the
/// type's range becomes its largest, so nothing finite becomes infinite and nothing wraps.
mlir::TypedAttr saturateTo(mlir::Type element, llvm::APFloat value);

/// Whether all elements are known to be equal, without reading them.
bool isSplat(mlir::ElementsAttr tensor);

/// Reads a constant of f64, f32 or bf16, quickly enough to go through all of a model's weights.
class FloatElements {
public:
  explicit FloatElements(mlir::ElementsAttr tensor);
  double operator[](int64_t index) const;

private:
  const char *data;
  int64_t bytes, stride;
};

} // namespace tenon

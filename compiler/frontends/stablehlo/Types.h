// The types of StableHLO's values.
#pragma once

#include "compiler/support/Types.h"

namespace tenon::stablehlo {

/// Orders side effects, and holds no data.
class TokenType : public mlir::Type::TypeBase<TokenType, mlir::Type, mlir::TypeStorage> {
public:
  using Base::Base;
  static constexpr llvm::StringLiteral name = "stablehlo.token";
};

bool isTensor(mlir::Type type);
bool isIndexTensor(mlir::Type type);
bool isValue(mlir::Type type);

bool isQuantized(mlir::Type element);
/// What a quantized element stands for, and what holds it. Other types are both themselves.
mlir::Type expressedType(mlir::Type element);
mlir::Type storageType(mlir::Type element);

/// Equality, except that a `?` matches any size and quantized types may differ in their scales.
bool compatible(mlir::Type a, mlir::Type b);
/// Whether a reduction may widen `from` to `to`.
bool isPromotable(mlir::Type from, mlir::Type to);

/// The tensors among `types` and inside their tuples, in order.
llvm::SmallVector<mlir::Type> leafTypes(mlir::TypeRange types);

} // namespace tenon::stablehlo

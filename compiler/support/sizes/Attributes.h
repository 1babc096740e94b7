// Sizes in MLIR's types and attributes.
//
// A tensor with symbolic sizes has a `?` for each, and its whole shape as its encoding:
// `tensor<?x?x768xf32, #size.list<b, s - 1, 768>>`. Equal shapes are thus equal types.
#pragma once

#include "compiler/support/sizes/Shape.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Dialect.h"

namespace tenon {

/// Holds the `Symbols` of its context.
class SizeDialect : public mlir::Dialect {
public:
  explicit SizeDialect(mlir::MLIRContext *context);
  ~SizeDialect() override;
  static constexpr llvm::StringLiteral getDialectNamespace() { return "size"; }

  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser, mlir::Type type) const override;
  void printAttribute(mlir::Attribute attribute, mlir::DialectAsmPrinter &printer) const override;

  const std::unique_ptr<Symbols> symbols;
};

struct SizeListStorage;

/// `#size.list<b, floordiv(h + 1, 2), 64>`
class SizeListAttr
    : public mlir::Attribute::AttrBase<SizeListAttr, mlir::Attribute, SizeListStorage> {
public:
  using Base::Base;
  static constexpr llvm::StringLiteral name = "size.list";
  static SizeListAttr get(mlir::MLIRContext *context, const Shape &sizes);
  Shape getSizes() const;
};

/// Stands for the context's open dimensions and constraints, so that a module's text is complete.
class SymbolsAttr
    : public mlir::Attribute::AttrBase<SymbolsAttr, mlir::Attribute, mlir::AttributeStorage> {
public:
  using Base::Base;
  static constexpr llvm::StringLiteral name = "size.symbols";
};

mlir::RankedTensorType tensorType(const Shape &shape, mlir::Type element);
/// A `?` without a formula is an unknown size.
Shape shapeOf(mlir::RankedTensorType type);
/// Whether each `?` has a formula.
bool hasKnownShape(mlir::RankedTensorType type);

/// An i64, or a list of one symbolic size.
mlir::Attribute toAttribute(mlir::MLIRContext *context, Size size);
bool isSize(mlir::Attribute attribute);
Size toSize(mlir::Attribute attribute);

inline mlir::Diagnostic &operator<<(mlir::Diagnostic &diagnostic, std::same_as<Size> auto size) {
  return diagnostic << size.str();
}
inline mlir::Diagnostic &operator<<(mlir::Diagnostic &diagnostic,
                                    const std::same_as<Shape> auto &shape) {
  return diagnostic << shape.str();
}

} // namespace tenon

MLIR_DECLARE_EXPLICIT_TYPE_ID(tenon::SizeDialect)
MLIR_DECLARE_EXPLICIT_TYPE_ID(tenon::SizeListAttr)
MLIR_DECLARE_EXPLICIT_TYPE_ID(tenon::SymbolsAttr)

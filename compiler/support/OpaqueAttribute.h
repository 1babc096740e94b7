// For dialects of which Tenon knows only some attributes.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

namespace tenon {

/// The attribute that is being parsed, as its text.
inline mlir::Attribute keepAsText(const mlir::Dialect &dialect, mlir::DialectAsmParser &parser) {
  mlir::Builder &builder = parser.getBuilder();
  return mlir::OpaqueAttr::get(builder.getStringAttr(dialect.getNamespace()),
                               parser.getFullSymbolSpec(), builder.getNoneType());
}

} // namespace tenon

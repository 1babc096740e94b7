// The attributes of Attributes.td.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include "compiler/frontends/stablehlo/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/frontends/stablehlo/StableHLOAttrs.h.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/frontends/stablehlo/CHLOAttrs.h.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/frontends/stablehlo/SdyAttrs.h.inc"

namespace tenon::sdy {

/// Follows the name of an axis where a sharding uses only a part of it.
inline constexpr char partOfAxis[] = ":part";

mlir::ParseResult parseAxes(mlir::AsmParser &parser, mlir::ArrayAttr &axes);
void printAxes(mlir::AsmPrinter &printer, mlir::Operation *, mlir::ArrayAttr axes);
mlir::ParseResult parseShardings(mlir::AsmParser &parser, mlir::ArrayAttr &shardings);
void printShardings(mlir::AsmPrinter &printer, mlir::Operation *, mlir::ArrayAttr shardings);

} // namespace tenon::sdy

// The pieces of syntax that several ops share.
#pragma once

#include "compiler/frontends/stablehlo/Attributes.h"
#include "compiler/support/Types.h"

namespace tenon::stablehlo {

/// `[1, 2]`
mlir::FailureOr<Dims> parseInts(mlir::AsmParser &parser);
void printInts(mlir::AsmPrinter &printer, llvm::ArrayRef<int64_t> values);

/// `%a, %b {attributes} : type`, as StableHLO_PlainOp describes it.
mlir::ParseResult parsePlainOp(mlir::OpAsmParser &parser, mlir::OperationState &state);
void printPlainOp(mlir::OpAsmPrinter &printer, mlir::Operation *op);

/// `type` or `(type) -> type`
mlir::ParseResult parseSameType(mlir::OpAsmParser &parser, mlir::Type &operand, mlir::Type &result);
void printSameType(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::Type operand,
                   mlir::Type result);

/// `%a, %b,`
mlir::ParseResult
parseLeadingOperands(mlir::OpAsmParser &parser,
                     llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &operands);
void printLeadingOperands(mlir::OpAsmPrinter &printer, mlir::Operation *,
                          mlir::OperandRange operands);

/// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`
mlir::ParseResult parseConvDims(mlir::AsmParser &parser, ConvDimsAttr &dims);
void printConvDims(mlir::AsmPrinter &printer, mlir::Operation *, ConvDimsAttr dims);

} // namespace tenon::stablehlo

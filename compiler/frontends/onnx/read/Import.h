// A model as a module of MLIR. Each node is an op with ONNX's own attributes, and its subgraphs as
// regions. Functions are inlined. Only the conversion finds out types, so a node's results have
// none:
//
//   %y = "onnx.Conv"(%x, %w) {strides = array<i64: 2, 2>, onnx.opset = 17,
//                             onnx.node = "Conv node `stem`"} : (tensor<?x3x8x8xf32>, none) -> none
//
// The op of another domain is called as in `onnx.com.microsoft.Attention`.
#pragma once

#include "compiler/frontends/onnx/read/Model.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::onnx {

/// Its result stands for an input that is left out.
inline constexpr llvm::StringLiteral absentOp = "onnx.absent";

// Of a node.
inline constexpr llvm::StringLiteral opsetAttr = "onnx.opset", titleAttr = "onnx.node";
/// The names of the attributes that its regions were.
inline constexpr llvm::StringLiteral subgraphsAttr = "onnx.subgraphs";
/// Of an argument: the name of each dimension, which may be empty.
inline constexpr llvm::StringLiteral dimensionsAttr = "onnx.dimensions";
/// Of a result: the element type that the model declares.
inline constexpr llvm::StringLiteral elementAttr = "onnx.element";

/// Throws a `base::Error` for a malformed graph, and one that lists all ops without a rule.
mlir::OwningOpRef<mlir::ModuleOp> importModel(const Model &model, mlir::FileLineColLoc file);

} // namespace tenon::onnx

// Builds TTIR from values alone: result types are inferred, and an op that would change nothing
// is not built. Front ends, decompositions and rewrites all use this.
#pragma once

#include "compiler/ttir/ir/Ops.h"

namespace tenon::ttir {

class Builder {
public:
  using Value = mlir::Value;
  using Ints = llvm::ArrayRef<int64_t>;
  using Values = llvm::SmallVector<Value>;
  /// Fills a region: given its arguments, returns what it yields. `builder` points into it.
  using Body = llvm::function_ref<Values(mlir::ValueRange arguments)>;

  Builder(mlir::OpBuilder &builder, mlir::Location location)
      : builder(builder), location(location) {}

  Value constant(mlir::ElementsAttr value);
  /// A constant of rank 0; `value` is rounded to the element type.
  Value scalar(mlir::Type element, double value);
  Value scalar(mlir::Type element, const llvm::APInt &bits);
  Value zeros(Ints shape, mlir::Type element) { return broadcast(scalar(element, 0.0), shape); }
  /// Each element's index along `dim`.
  Value iota(Ints shape, int64_t dim, mlir::Type element);

  /// `element` is the result's, and needed only where the op's row allows any.
  Value elementwise(EltwiseOpType kind, mlir::ValueRange operands, mlir::Type element = {});
  Value cast(Value input, mlir::Type element);
  Value clamp(Value input, mlir::TypedAttr min, mlir::TypedAttr max);

  Value reshape(Value input, Ints shape);
  Value permute(Value input, Ints permutation);
  /// Broadcasts as NumPy does, adding dimensions at the front.
  Value broadcast(Value input, Ints shape);
  Value slice(Value input, Ints begins, Ints ends, Ints steps);
  /// `input[begin:end]` along one dimension.
  Value sliceDim(Value input, int64_t dim, int64_t begin, int64_t end);
  Value reverse(Value input, Ints dims);
  Value windows(Value input, Ints sizes, Ints strides, Ints dilations);
  /// Pads with zeros, or with `value` of rank 0. A negative count removes elements.
  Value pad(Value input, Ints low, Ints high, Value value = {});
  /// Also puts `interior` copies of `value` between neighbours.
  Value padInterior(Value input, Ints low, Ints high, Ints interior, Value value = {});
  Value concat(mlir::ValueRange inputs, int64_t dim);
  Value gatherSlices(Value input, mlir::ValueRange starts, Ints dims, Ints sizes);

  /// [B, M, K] times [B, K, N]: the one form of product that the targets deal in.
  Value batchMatmul(Value lhs, Value rhs, mlir::Type element);
  Value dot(Value lhs, Value rhs, Ints lhsBatch, Ints lhsContract, Ints rhsBatch, Ints rhsContract,
            mlir::Type element);
  /// A sum, prod, max or min, which drops `dims`.
  Value reduce(EltwiseOpType combiner, Value input, Ints dims);

  Values reduce(mlir::ValueRange inputs, mlir::ValueRange inits, Ints dims, Body body);
  Values scatterSlices(mlir::ValueRange inputs, mlir::ValueRange starts, mlir::ValueRange updates,
                       Ints dims, Body body);
  Values sort(mlir::ValueRange inputs, int64_t dim, Body goesFirst);
  Values whileLoop(mlir::ValueRange inits, Body cond, Body body);
  Values caseOf(Value index, unsigned count, llvm::function_ref<Values(unsigned)> branch);

  mlir::OpBuilder &builder;
  mlir::Location location;
};

/// What a front end makes of an op; empty after an error.
struct Lowered : std::optional<Builder::Values> {
  Lowered(mlir::Value value) : optional(Builder::Values{value}) {}
  Lowered(Builder::Values values) : optional(std::move(values)) {}
  Lowered(mlir::ValueRange values) : optional(Builder::Values(values.begin(), values.end())) {}
  Lowered(std::nullopt_t) {}
  /// For `return emitOpError(...)`.
  Lowered(const mlir::InFlightDiagnostic &) {}
};

/// Erases the ops whose results are not needed.
void eraseDeadOps(mlir::Block &block);

} // namespace tenon::ttir

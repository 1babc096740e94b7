// Makes TTIR's ops: result types are inferred, and an op that would change nothing is not built.
//
// Write formulas with `Tensor`, which checks its arguments. The builder is the layer beneath it,
// and trusts them. Call it for a tensor from nothing, such as `iota`, and for the ops that NumPy
// has no word for. It gives a `Tensor`, so a formula can go on from there.
#pragma once

#include "compiler/ttir/build/Tensor.h"
#include "compiler/ttir/ir/SlidingWindow.h"

namespace tenon::ttir {

class Builder {
public:
  using Value = mlir::Value;
  using Ints = llvm::ArrayRef<int64_t>;
  using Values = llvm::SmallVector<Value>;
  /// Fills a region: given its arguments, returns what it yields. `builder` points into it.
  using Body = llvm::function_ref<Values(mlir::ValueRange arguments)>;
  /// The type that operands of two different types take. It may throw an `ArgumentError`.
  using Promotion = mlir::Type (*)(mlir::Type, mlir::Type);

  Builder(mlir::OpBuilder &builder, mlir::Location location, Promotion promotion = nullptr)
      : builder(builder), location(location), promotion(promotion) {}

  mlir::Type unsignedType(unsigned bits) { return builder.getIntegerType(bits, false); }

  /// For an op's list of sizes.
  mlir::Attribute sizesAttr(const Shape &sizes);

  Tensor constant(mlir::ElementsAttr value);
  /// A constant of rank 0; `value` is rounded to the element type.
  Tensor scalar(mlir::Type element, double value);
  Tensor scalar(mlir::Type element, const llvm::APInt &bits);
  /// A size as a tensor of rank 0.
  Tensor size(Size value, mlir::Type element);
  Tensor zeros(const Shape &shape, mlir::Type element) {
    return broadcast(scalar(element, 0.0), shape);
  }
  /// Each element's index along `dim`.
  Tensor iota(const Shape &shape, int64_t dim, mlir::Type element);

  /// `element` is the result's, and needed only where the op's row allows any.
  Tensor elementwise(EltwiseOpType kind, mlir::ValueRange operands, mlir::Type element = {});
  Tensor cast(Value input, mlir::Type element);
  Tensor clamp(Value input, mlir::TypedAttr min, mlir::TypedAttr max);

  Tensor reshape(Value input, const Shape &shape);
  Tensor permute(Value input, Ints permutation);
  /// Broadcasts as NumPy does, adding dimensions at the front.
  Tensor broadcast(Value input, const Shape &shape);
  Tensor slice(Value input, const Shape &begins, const Shape &ends, Ints steps);
  /// `input[begin:end]` along one dimension.
  Tensor sliceDim(Value input, int64_t dim, Size begin, Size end);
  Tensor reverse(Value input, Ints dims);
  Tensor windows(Value input, const Shape &sizes, Ints strides, Ints dilations);
  /// Pads with zeros, or with `value` of rank 0. A negative count removes elements.
  Tensor pad(Value input, const Shape &low, const Shape &high, Value value = {});
  /// Also puts `interior` copies of `value` between neighbours.
  Tensor padInterior(Value input, const Shape &low, const Shape &high, Ints interior,
                     Value value = {});
  Tensor concat(mlir::ValueRange inputs, int64_t dim);
  Tensor gatherSlices(Value input, mlir::ValueRange starts, Ints dims, const Shape &sizes);

  /// [B, M, K] times [B, K, N]: the one form of product that the targets deal in.
  Tensor batchMatmul(Value lhs, Value rhs, mlir::Type element);
  Tensor dot(Value lhs, Value rhs, Ints lhsBatch, Ints lhsContract, Ints rhsBatch, Ints rhsContract,
             mlir::Type element);
  /// NHWC `input` and OIHW `weight`.
  Tensor conv2d(Value input, Value weight, const SlidingWindow &window, int32_t groups);
  Tensor maxPool2d(Value input, const SlidingWindow &window);
  /// A sum, prod, max or min, which drops `dims`.
  Tensor reduce(EltwiseOpType combiner, Value input, Ints dims);

  Values reduce(mlir::ValueRange inputs, mlir::ValueRange inits, Ints dims, Body body);
  Values scatterSlices(mlir::ValueRange inputs, mlir::ValueRange starts, mlir::ValueRange updates,
                       Ints dims, Body body);
  Values sort(mlir::ValueRange inputs, int64_t dim, Body goesFirst);
  Values whileLoop(mlir::ValueRange inits, Body cond, Body body);
  Values caseOf(Value index, unsigned count, llvm::function_ref<Values(unsigned)> branch);

  mlir::OpBuilder &builder;
  mlir::Location location;
  /// A front end's own rule. Without one, formulas must cast their operands to one type.
  Promotion promotion;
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

/// Calls `build`, and reports an `ArgumentError` from it as an error of `op`.
Lowered tryBuild(mlir::Operation *op, llvm::function_ref<Lowered()> build);

/// Erases the ops whose results are not needed.
void eraseDeadOps(mlir::Block &block);

} // namespace tenon::ttir

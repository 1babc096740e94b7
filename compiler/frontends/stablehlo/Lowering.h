// What each op's `lower` builds its TTIR with. A tuple's leaves are its tensors, and a token has
// none.
#pragma once

#include "compiler/frontends/Inliner.h"
#include "compiler/frontends/stablehlo/Grid.h"
#include "compiler/frontends/stablehlo/Passes.h"
#include "compiler/frontends/stablehlo/Types.h"

namespace tenon::stablehlo {

using ttir::Tensor;
using Values = ttir::Builder::Values;
/// Tuples are flattened, and tokens left out.
using Lowered = ttir::Lowered;

class Lowering : public Inliner {
public:
  /// A region's meaning: builds its results from its arguments.
  using Function = llvm::function_ref<Lowered(mlir::ValueRange)>;

  Lowering(mlir::OpBuilder &builder, mlir::ModuleOp module, Evaluator evaluate)
      : Inliner(builder, module), evaluator(std::move(evaluate)) {}

  /// Checks and converts a StableHLO op that the model does not hold, for ops defined by others.
  Lowered lowerAs(llvm::StringRef name, mlir::ValueRange operands, mlir::TypeRange results,
                  llvm::ArrayRef<mlir::NamedAttribute> attributes = {},
                  mlir::Region *body = nullptr);

  /// The elements of an integer tensor, if they follow from constants and the inputs' sizes.
  std::optional<Shape> evaluate(Value tensor) { return evaluateSizes(tensor, evaluator); }
  /// The same, or an error that names the operand.
  std::optional<Shape> constantInts(llvm::StringRef what, Value tensor);

  /// The same where they cannot be symbolic.
  std::optional<Dims> staticInts(llvm::StringRef what, Value tensor);

  /// An i64 of rank 0.
  Tensor index(Size value) { return size(value, builder.getI64Type()); }
  /// Dimension `i` of `input` becomes dimension `dims[i]` of `shape`.
  Tensor broadcastInDim(Value input, const Shape &shape, Ints dims);

  // TTIR's ops with a body, for any function of scalars. One that is more than elementwise ops
  // (it loops, say, or indexes a table) runs in a loop over the elements instead.
  Values mapWith(mlir::ValueRange inputs, mlir::Type element, Function function);
  Values reduceWith(mlir::ValueRange inputs, mlir::ValueRange inits, Ints dims, Function function);
  Values scatterWith(mlir::ValueRange inputs, mlir::ValueRange starts, mlir::ValueRange updates,
                     Ints dims, Function function);
  Values sortWith(mlir::ValueRange inputs, int64_t dim, Function goesFirst);
  /// A loop that carries `values` through `step(i, values)` for each `i` below `count`.
  Values repeat(Size count, mlir::ValueRange values,
                llvm::function_ref<Values(Value, mlir::ValueRange)> step);

  /// How many streams of random numbers the program has so far; each has its own key.
  int64_t randomStreams = 0;
  Grid grid;
  LowerForeign lowerForeign = nullptr;

private:
  Lowered lower(mlir::Operation *op) override;
  Types leafTypesOf(mlir::Type type) const override { return leafTypes(type); }
  bool isKept(mlir::Operation *op) const override;
  bool isDeclaration(mlir::Operation *op) const override;

  void noteCall(mlir::func::FuncOp callee, mlir::ValueRange arguments) override;
  bool keepIfScalar(mlir::ValueRange results);

  Evaluator evaluator;
};

} // namespace tenon::stablehlo

// Builds `linalg.generic` ops whose bodies are written with codegen/.
#pragma once

#include "compiler/codegen/Code.h"
#include "compiler/ttir/ir/Shapes.h"
#include "format/Elementwise.h"

namespace tenon::linalg {

using codegen::Code;
using codegen::Expr;
using codegen::Exprs;
using Values = llvm::SmallVector<mlir::Value>;

/// Linalg's integers have no sign. For a tensor or an element.
mlir::Type signless(mlir::Type type);

//===--- In a body, where elements are held as their `codegen::registerType` ---===//

/// The counter of the enclosing generic's loop `dim`, as an i64.
Expr loopCounter(Code &code, int64_t dim);
Expr extract(Code &code, mlir::Value tensor, llvm::ArrayRef<Expr> positions);
/// Gives `tensor` with one element replaced.
Expr insert(Expr element, Expr tensor, llvm::ArrayRef<Expr> positions);

//===--- Around a body ---===//

/// Where an operand is accessed: for each of its dimensions, a formula of the loops' counters.
using Access = llvm::SmallVector<mlir::AffineExpr>;

struct Input {
  mlir::Value tensor;
  Access access;
};

class GenericBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// The counters of these loops.
  Access counters(ttir::Ints loops);
  /// The counters of the first `count` loops.
  Access firstCounters(int64_t count);
  mlir::Value empty(mlir::RankedTensorType type);

  /// A generic of `loops` loops. Those that `outputAccess` leaves out are reductions. The body is
  /// given the elements of the inputs and of the outputs, and gives the outputs' new ones.
  Values generic(int64_t loops, llvm::ArrayRef<Input> inputs, mlir::ValueRange outputs,
                 const Access &outputAccess,
                 llvm::function_ref<Exprs(Code &, Exprs inputs, Exprs outputs)> body);

  using ElementBody = llvm::function_ref<Expr(Code &, llvm::ArrayRef<Expr> inputs)>;

  /// A tensor of `type`, each of whose elements `body` computes.
  mlir::Value map(mlir::RankedTensorType type, llvm::ArrayRef<Input> inputs, ElementBody body);
  mlir::Value copy(mlir::RankedTensorType type, const Input &input);

  /// A tensor of `type`, into whose elements `combiner` folds what `term` gives. Terms and totals
  /// have the `codegen::accumulatorType`.
  mlir::Value reduce(mlir::RankedTensorType type, EltwiseOpType combiner, int64_t loops,
                     llvm::ArrayRef<Input> inputs, const Access &outputAccess, ElementBody term);
};

} // namespace tenon::linalg

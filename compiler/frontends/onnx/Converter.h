// Converts a model by interpreting its graph: each node's rule gets the TTIR tensors of its inputs.
//
// ONNX gives shapes, axes and bounds as tensors. A rule asks for what is in one, and gets the first
// of these that can be had:
//
//   1. Formulas, if it follows from constants and from the shapes of the inputs.
//   2. Constants, if it follows from a few numbers among the inputs. The conversion then fails, and
//      the driver asks its caller for their values.
//   3. Computed symbols, which end a stage of the program. See driver/Stages.h.
//
// A count that is likely to change with each call skips the second.
#pragma once

#include "compiler/frontends/SizeArithmetic.h"
#include "compiler/support/sizes/Symbols.h"
#include "compiler/ttir/build/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace tenon::onnx {

using ttir::Ints;
using ttir::Kind;
using ttir::need;
using ttir::Tensor;
using ttir::Tensors;

/// `(codes - zero) * scale`. The last two broadcast against the codes.
struct Quantized {
  Tensor codes, scale, zero;
};

class Converter : public ttir::Builder {
public:
  Converter(mlir::OpBuilder &builder, mlir::func::FuncOp source, Evaluator evaluate);
  Converter(const Converter &) = delete;
  ~Converter();

  /// Replaces the source by a function of TTIR.
  mlir::LogicalResult convertModel();
  /// Builds what a graph computes. It may use the values of the graphs around it.
  Tensors inlineGraph(mlir::Region &graph, llvm::ArrayRef<Tensor> inputs);

  //===--- What is in a tensor, in Values.cpp ---===//

  /// Only if they are formulas.
  std::optional<Shape> formulasIn(Tensor tensor);
  Shape sizesIn(Tensor tensor);
  /// Of a tensor with one element, which is not negative.
  Size countIn(Tensor tensor, std::optional<Size> most = {});
  // These must be known when compiling.
  Dims intsIn(Tensor tensor);
  llvm::SmallVector<double> realsIn(Tensor tensor);
  /// If `tensor` follows from a few numbers among the inputs, notes that their values would help.
  bool wishForValues(Tensor tensor);

  /// As `demand`, for what the model does not need itself. A call that breaks it gets a compile of
  /// its own shapes.
  bool assume(Claim claim);

  //===--- What only a run knows ---===//

  /// Ends the run with the node's title and `message`, unless `holds` is true everywhere.
  void check(Tensor holds, const std::string &message, llvm::ArrayRef<Tensor> shown = {});
  /// An ui64 that no other call of this gives, in this run or the next 2^32. With `isRepeatable`,
  /// every session goes through the same numbers.
  Tensor newStream(bool isRepeatable);

  mlir::Type i32() { return builder.getI32Type(); }
  mlir::Type i64() { return builder.getI64Type(); }
  /// A size as an i64 of rank 0, and sizes as a vector of them.
  Tensor number(Size value) { return size(value, i64()); }
  Tensor numbers(const Shape &values);
  /// 0, 1, 2... as a vector of i64.
  Tensor upTo(Size count) { return iota(count, 0, i64()); }

  Symbols &symbols;
  /// What each result of a `DequantizeLinear` was made of, so that a product can use the integers.
  llvm::DenseMap<mlir::Value, Quantized> quantized;
  /// The f32 that each result in f16 was rounded from, unless the model asked for that rounding.
  llvm::DenseMap<mlir::Value, Tensor> unrounded;
  /// In a branch that is computed whether or not it is taken: whether it is. Otherwise null.
  Tensor isTaken;

private:
  void convertNode(mlir::Operation *op);
  void noteRounding(Tensor result, llvm::ArrayRef<Tensor> inputs);
  std::string title() const;
  Tensor convertInput(mlir::BlockArgument declared);
  void nameDimensions();
  void addResults(llvm::ArrayRef<Tensor> outputs);
  Size computedSize(Tensor value);
  [[noreturn]] void refuseUnknown(Tensor tensor);

  mlir::func::FuncOp source, target;
  Evaluator evaluate;
  mlir::Operation *current = nullptr;
  llvm::DenseMap<mlir::Value, mlir::Value> converted;
  int64_t convertedNodes = 0;

  /// The computed symbols, each with the tensor that has its value.
  llvm::SmallVector<std::pair<Atom *, Tensor>> computed;
  /// How many of them each node has made.
  llvm::DenseMap<mlir::Operation *, int> computedCounts;
  /// The next value of each variable, which counts runs, by whether it is repeatable.
  llvm::MapVector<int, Tensor> runCounts;
  int64_t streamCount = 0;
};

} // namespace tenon::onnx

// Converts a module of any dialect to TTIR by interpreting it. Each op is copied once its operands
// are TTIR values, lowered by the front end, and erased. Each call visits its callee afresh. So
// inlining and the specialising of `?` dimensions need no passes of their own.
//
// A front end derives from `Inliner`, defines `lower`, and calls `convertModule`.
//
// Some values of a model are not tensors of TTIR: a tuple is several, and an i48 is held in an i64.
// The tensors that hold a value are its *leaves*. While a function is converted, such a value is a
// cast of its leaves to its own type, so the copy of an op still has the types that it expects.
#pragma once

#include "compiler/ttir/build/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// The TTIR tensors that hold `values`, which are operands of the op that is being lowered.
ttir::Builder::Values leaves(mlir::ValueRange values);

/// Whether two lists of TTIR's types are the same. It demands that of their symbolic sizes.
bool demandSameTypes(mlir::TypeRange lhs, mlir::TypeRange rhs);

class Inliner : public ttir::Builder {
public:
  using Lowered = ttir::Lowered;
  using Types = llvm::SmallVector<mlir::Type>;

  Inliner(mlir::OpBuilder &builder, mlir::ModuleOp module, Promotion promotion = nullptr);
  virtual ~Inliner();

  /// Replaces each public function by one of TTIR, and drops all else.
  mlir::LogicalResult convertModule();

  // These build what a region of one block, or a function, computes. They take and give leaves.
  Lowered inlineRegion(mlir::Region &region, mlir::ValueRange arguments);
  Lowered inlineCall(llvm::StringRef callee, mlir::ValueRange arguments);

  /// Whether `tensors` can be the leaves of values of these types, in which a `?` is any size.
  /// It demands of a symbolic size that it be what they declare.
  bool fits(mlir::TypeRange declared, mlir::ValueRange tensors) const;

  /// Begins an error about the op that is being lowered.
  mlir::InFlightDiagnostic error() { return current->emitOpError(); }
  /// For the body of a TTIR op, which cannot fail: an error ends the conversion after this op.
  Values orStop(const Lowered &lowered);
  bool hasStopped() const { return stopped; }

protected:
  /// Builds the leaves of the results of `op`, which is not a `func.call`. Its operands have known
  /// shapes, but its declared results may not. An `ArgumentError` becomes an error of `op`.
  virtual Lowered lower(mlir::Operation *op) = 0;

  /// The types of the leaves of a value of `type`.
  virtual Types leafTypesOf(mlir::Type type) const { return {type}; }
  /// Whether an op of a function is copied instead of lowered.
  virtual bool isKept(mlir::Operation *op) const { return false; }
  /// Whether an op may stand beside the module's functions.
  virtual bool isDeclaration(mlir::Operation *op) const { return false; }

  /// The type that a public function takes for an argument of `declared`.
  virtual mlir::Type inputType(mlir::Type declared) const { return declared; }
  /// Follows the message that an argument has no static shape.
  virtual llvm::StringRef adviceOnInputs() const { return ""; }
  /// Fills `target`, which has the leaves of the arguments of `source`, and gives what it returns.
  /// A front end with state appends arguments and results here.
  virtual Lowered convertBody(mlir::func::FuncOp source, mlir::func::FuncOp target);

  /// Is told of each call before it is inlined.
  virtual void noteCall(mlir::func::FuncOp callee, mlir::ValueRange arguments) {}

  /// Lowers `op`, which has been created at the builder's position, and erases it.
  Lowered convert(mlir::Operation *op);

  mlir::ModuleOp module;
  /// What `error` is about.
  mlir::Operation *current = nullptr;

private:
  mlir::LogicalResult convertFunction(mlir::func::FuncOp source);
  Types leafTypesOfAll(mlir::TypeRange types) const;
  llvm::SmallVector<mlir::DictionaryAttr> leafAttributes(mlir::TypeRange types,
                                                         mlir::ArrayAttr attributes) const;
  /// The inverse of `leaves`.
  Values fromLeaves(mlir::TypeRange types, mlir::ValueRange tensors);

  mlir::SymbolTable symbols;
  llvm::SmallVector<llvm::StringRef> callStack;
  int64_t convertedOps = 0;
  bool stopped = false;
};

} // namespace tenon

// The builder that every emitter writes with. Arithmetic reads as formulas on `Expr`, and loops and
// branches take their bodies as lambdas:
//
//   code.loop(code.integer(0), count, [&](Expr i) {
//     code.when(i.lt(limit), [&] { ... });
//   });
//
// A lambda runs once, at compile time, and writes the body's ops.
#pragma once

#include "compiler/codegen/Expr.h"
#include "compiler/codegen/SizeValues.h"
#include "compiler/codegen/TargetOps.h"

namespace tenon::codegen {

class Code : public mlir::ImplicitLocOpBuilder {
public:
  /// Appends to `entry`. Constants go to its start, once each.
  Code(mlir::Block *entry, mlir::Location location, const TargetOps &targetOps);

  //===--- Constants ---===//

  /// The element, or every element of a vector `type`, has these bits.
  Expr constant(mlir::Type type, const llvm::APInt &bits);
  Expr constant(mlir::TypedAttr value);
  Expr zero(mlir::Type type) { return constant(getZeroAttr(type)); }
  Expr boolean(bool value) { return constant(getBoolAttr(value)); }
  Expr integer(int64_t value) { return constant(getI64IntegerAttr(value)); }
  /// 0, 1, 2...
  Expr laneNumbers(mlir::Type element, Lanes lanes);
  /// A mask that is true in the first `lanes`.
  Expr activeLanes(Lanes lanes);

  //===--- Sizes ---===//

  /// As an i64.
  Expr size(Size size) { return sizes.valueOf(size); }
  /// Makes `value`, which has just been computed, a size. It is at least 1, and at most each limit.
  Size toSize(Expr value, llvm::ArrayRef<Size> limits);
  /// Writes the branch that `claim` selects, or both if only the call can tell. Proofs inside each
  /// rely on its side of the claim.
  Exprs choose(Claim claim, mlir::TypeRange types, llvm::function_ref<Exprs()> ifTrue,
               llvm::function_ref<Exprs()> ifFalse);
  void when(Claim claim, llvm::function_ref<void()> ifTrue,
            llvm::function_ref<void()> ifFalse = {});
  /// In a branch for the claim that `tensor` has elements: relies on each dimension having some.
  void assumeNotEmpty(mlir::Value tensor);

  SizeValues sizes{*this};

  //===--- Vectors ---===//

  /// Vectors have a power of two of lanes, of which the first `lanes` matter.
  mlir::VectorType vectorOf(mlir::Type element, Lanes lanes);
  Expr splat(Expr scalar, Lanes lanes);
  Expr firstLane(Expr vector);
  Expr anyLane(Expr conditions);
  /// A vector of `count` lanes, whose lane `i` is lane `source(i)` of `first` followed by `second`.
  Expr shuffle(Expr first, Expr second, int64_t count, llvm::function_ref<int64_t(int64_t)> source);
  /// Lanes `[start, start + count)`.
  Expr sliceLanes(Expr vector, int64_t start, int64_t count);
  /// Joins vectors of one type, a power of two of them.
  Expr concatenate(llvm::ArrayRef<Expr> vectors);
  /// As many vectors as each has lanes, with rows and columns exchanged.
  Exprs transpose(Exprs rows);

  //===--- Control flow ---===//

  /// Counts from `begin` to `end`. Each iteration is given the counter and what the one before it
  /// gave, at first `initial`. Gives what the last one gave.
  Exprs loop(Expr begin, Expr end, const Exprs &initial,
             llvm::function_ref<Exprs(Expr, const Exprs &)> body);
  void loop(Expr begin, Expr end, llvm::function_ref<void(Expr)> body);
  /// An `if` on a scalar, whose branches give values of `types`.
  Exprs choose(Expr condition, mlir::TypeRange types, llvm::function_ref<Exprs()> ifTrue,
               llvm::function_ref<Exprs()> ifFalse);
  /// An `if` without results.
  void when(Expr condition, llvm::function_ref<void()> ifTrue,
            llvm::function_ref<void()> ifFalse = {});

  /// `isRare ? rare() : common` in each lane, where `rare` runs only if some lane needs it.
  Exprs unless(Expr isRare, const Exprs &common, llvm::function_ref<Exprs()> rare);
  Expr unless(Expr isRare, Expr common, llvm::function_ref<Expr()> rare);

  /// Whether `value`, which was written earlier, can be used here.
  bool isInScope(mlir::Value value) {
    return value.getParentRegion()->isAncestor(getBlock()->getParent());
  }

  Exprs wrap(mlir::ValueRange values);

  const TargetOps targetOps;

private:
  void yield(const Exprs &values);

  mlir::Block *entry;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
};

} // namespace tenon::codegen

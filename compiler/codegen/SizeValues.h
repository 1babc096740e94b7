// The code that computes sizes. Each size is computed once, right after the last symbol that it
// depends on. So one of the entry's symbols alone costs a few instructions at the kernel's start.
#pragma once

#include "compiler/codegen/Expr.h"

#include <unordered_map>

namespace tenon::codegen {

class SizeValues {
public:
  explicit SizeValues(Code &code) : code(code) {}

  /// `value` is an i64, and the last op that was written.
  void bind(Atom &symbol, Expr value);
  /// As an i64. Its symbols must have been bound.
  Expr valueOf(Size size);

private:
  /// A value, and the number of the last symbol that it depends on.
  struct Placed {
    Expr value;
    size_t place = 0;
  };

  Placed compute(Size size);
  Placed compute(Atom &atom);
  Placed writeAt(size_t place, llvm::function_ref<Expr()> write);

  Code &code;
  /// For each symbol, the last op so far of those that follow it.
  llvm::SmallVector<mlir::Operation *> places;
  llvm::DenseMap<Atom *, Placed> atoms;
  std::unordered_map<Size, Placed, Size::Hash> sizes;
};

} // namespace tenon::codegen

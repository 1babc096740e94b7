// PyTorch's symbolic sizes, and the checks that a program makes as it runs.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/support/Limits.h"
#include "compiler/support/sizes/Symbols.h"
#include "compiler/ttir/ir/CheckOp.h"

using namespace mlir;

namespace tenon::aten {
namespace {

Tensor toNumber(const Call &op, Size size) {
  need(!size.isUnknown(), "sizes that do not overflow");
  return op.b.size(size, op.b.builder.getI64Type());
}

Results sizeOfDim(const Call &op) {
  Size size = op.tensor("self").size(op.integer("dim"));
  if (op.has("name") && !size.isStatic())
    Symbols::of(op.b.builder.getContext()).rename(size, op.text("name"));
  return toNumber(op, size);
}

Size quotient(Size dividend, Size divisor) {
  need(divisor > 0, "a positive divisor");
  return dividend / divisor;
}

template <auto function>
Results arithmetic(const Call &op) {
  return toNumber(op, function(op.size("self"), op.size("other")));
}

/// Each `?` of the inputs begins as a symbol of its own. This says which of them are one size.
Results sameSizes(const Call &op) {
  Shape sizes = op.sizes("sizes"), formulas = op.sizes("formulas");
  need(sizes.size() == formulas.size(), "a formula for each size");
  // The conversion begins again after any equation, so it is told them all at once.
  bool areKnown = true;
  for (auto [size, formula] : llvm::zip(sizes, formulas))
    areKnown &= demandEqual(size, formula);
  need(areKnown, "the sizes ", formulas, ", not ", sizes);
  return {};
}

Results sizeInRange(const Call &op) {
  Size size = op.size("size");
  constexpr int64_t largest = int64_t{1} << maxElementsLog2;
  if (op.has("min"))
    need(size >= std::max(op.integer("min"), -largest), "a larger size than ", size);
  if (op.has("max"))
    need(size <= std::min(op.integer("max"), largest), "a smaller size than ", size);
  return {};
}

Results check(const Call &op) {
  Tensor holds = op.as("ok", op.b.builder.getI1Type());
  ttir::Builder::Values shown;
  for (Tensor value : op.tensors("shown")) {
    need(bool(value), "values to show");
    shown.push_back(expand(value, holds.shape()));
  }
  ttir::CheckOp::create(op.b.builder, op.b.location, holds, shown, op.text("message"),
                        op.b.builder.getStringAttr(op.text("kind")));
  return {};
}

} // namespace

Rules sizeRules() {
  return {
      {"sym_size.int", sizeOfDim},
      {"size.add", arithmetic<[](Size lhs, Size rhs) { return lhs + rhs; }>},
      {"size.mul", arithmetic<[](Size lhs, Size rhs) { return lhs * rhs; }>},
      {"size.floordiv", arithmetic<quotient>},
      {"size.mod", arithmetic<[](Size lhs, Size rhs) { return lhs - quotient(lhs, rhs) * rhs; }>},
      {"size.min", arithmetic<[](Size lhs, Size rhs) { return min(lhs, rhs); }>},
      {"size.max", arithmetic<[](Size lhs, Size rhs) { return max(lhs, rhs); }>},
      {"size.same", sameSizes},
      {"sym_constrain_range", sizeInRange},
      {"tenon.check", check},
  };
}

} // namespace tenon::aten

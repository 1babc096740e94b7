// A rule builds the results of an ATen op. An op has its arguments as attributes, under the names
// in PyTorch's schema, without those that are `None`:
//
//   "aten.view"(%x, %n) {self = #aten.tensor<0>, size = [#aten.number<1>, 4],
//                        aten.sizes = [#aten.number<1>]} : (...) -> tensor<?x4xf32>
//
// A tensor is one of the op's operands. So is a Python number that only the call knows, which is
// held in a tensor of rank 0. `aten.sizes` has the size of each `?` in the results.
//
// PyTorch has thus chosen each result's type and shape. A rule may give a wider type, and may keep
// or leave out dimensions of size 1.
#pragma once

#include "compiler/ttir/build/Builder.h"

namespace tenon::aten {

using ttir::Ints;
using ttir::Kind;
using ttir::need;
using ttir::Tensor;
using ttir::Tensors;

/// The op that is being converted. Asking for what it lacks throws an `ArgumentError`.
class Call {
public:
  using Name = llvm::StringRef;

  Call(mlir::Operation *operation, ttir::Builder &b);

  bool has(Name name) const { return operation->hasAttr(name); }

  Tensor tensor(Name name) const { return toTensor(name, argument(name)); }
  /// Null if it is `None`, as in a list.
  Tensor optionalTensor(Name name) const { return has(name) ? tensor(name) : Tensor(); }
  Tensors tensors(Name name) const;

  bool isNumber(Name name) const;
  /// A real number that is known now.
  std::optional<double> constant(Name name) const;
  /// A tensor or a number, converted once to `element`. A large integer loses no bits on the way.
  Tensor as(Name name, mlir::Type element) const;

  Size size(Name name) const { return toSize(name, argument(name)); }
  Shape sizes(Name name) const;
  int64_t integer(Name name) const { return size(name).staticValue(); }
  Dims ints(Name name) const { return sizes(name).staticValues(); }
  /// One for each of `count` dimensions, none below `least`. A single one stands for them all.
  Dims ints(Name name, int64_t count, int64_t least) const;
  bool flag(Name name) const { return has(name) && integer(name) != 0; }
  double real(Name name) const;
  llvm::StringRef text(Name name) const;
  mlir::Type type(Name name) const;

  const Shape &shape(unsigned result = 0) const;
  mlir::Type element(unsigned result = 0) const;

  ttir::Builder &b;

private:
  mlir::Attribute argument(Name name) const;
  mlir::ArrayAttr list(Name name) const;
  /// Null unless `attribute` is `#aten.KIND<N>`.
  Tensor operand(mlir::Attribute attribute, llvm::StringRef kind) const;
  Tensor toTensor(Name name, mlir::Attribute attribute) const;
  Size toSize(Name name, mlir::Attribute attribute) const;

  mlir::Operation *operation;
  llvm::SmallVector<Shape, 1> shapes;
};

struct Results : Tensors {
  using Tensors::Tensors;
  Results(Tensors all) : Tensors(std::move(all)) {}
  Results(Tensor only) : Tensors{only} {}
};

using Rule = Results (*)(const Call &);
/// The names of ops, with spaces between them, and their rule.
using Rules = std::vector<std::pair<std::string, Rule>>;

Rules sizeRules();
Rules creationRules();
Rules unaryRules();
Rules binaryRules();
Rules viewRules();
Rules indexingRules();
Rules reductionRules();
Rules productRules();
Rules normalizationRules();
Rules poolingRules();
Rules resamplingRules();
Rules linearAlgebraRules();
Rules recurrentRules();
Rules polynomialRules();

//===--- What rules share ---===//

/// As `Tensor.to` in PyTorch.
Tensor convert(Tensor x, mlir::Type element);
/// The type that PyTorch computes in: f32 for a narrower float, and otherwise the same.
mlir::Type computeType(mlir::Type element);
inline Tensor widen(Tensor x) { return x.to(computeType(x.element())); }
/// An operand of an elementwise op: rounded to `common`, widened, and with the result's sizes.
Tensor operand(const Call &op, Call::Name name, mlir::Type common);
inline Tensor operand(const Call &op, Call::Name name) { return operand(op, name, op.element()); }

/// `x` with `shape`, which may have other dimensions of size 1, and other formulas for the sizes.
/// PyTorch knows some sizes to be equal from its guards, and so each call checks that they are.
Tensor fit(Tensor x, const Shape &shape);
/// Likewise for the sizes that `x` does not broadcast to `shape`.
Tensor align(Tensor x, const Shape &shape);
inline Tensor expand(Tensor x, const Shape &shape) { return align(x, shape).broadcastTo(shape); }

/// Where the gamma function and those derived from it are infinite.
inline Tensor isPoleOfGamma(Tensor x) { return (x <= 0) & equal(x, floor(x)); }

/// PyTorch lets a scalar have a dimension 0.
inline Tensor atLeast1d(Tensor x) { return x.rank() == 0 ? x.unsqueeze(0) : x; }
/// 0, 1, 2... as a vector of i64.
inline Tensor positions(ttir::Builder &b, Size count) {
  return b.iota(count, 0, b.builder.getI64Type());
}

/// From [N, C, spatial...] to [N, spatial..., C].
inline Tensor channelsLast(Tensor x) { return x.moveDim(1, -1); }
inline Tensor channelsFirst(Tensor x) { return x.moveDim(-1, 1); }

} // namespace tenon::aten

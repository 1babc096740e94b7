// A rule builds the results of one of tt-mlir's ops. They are then cast to their declared types.
// `Tensor` checks its arguments, so a rule is its formula and little else.
#pragma once

#include "compiler/ttir/build/Pooling.h"

#include "compiler/ttir/build/Builder.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::ttmlir {

using ttir::Ints;
using ttir::Kind;
using ttir::need;
using ttir::Tensor;

/// With those that an op which is not registered keeps as properties.
mlir::NamedAttrList attributesOf(mlir::Operation *op);

/// The op that is being read. Asking for what it lacks throws an `ArgumentError`.
class Source {
public:
  Source(mlir::Operation *operation, ttir::Builder &b);

  Tensor operand(unsigned index) const;
  /// The first few, to be named: `auto [input, weight] = op.operands<2>()`.
  template <size_t count>
  std::array<Tensor, count> operands() const {
    std::array<Tensor, count> first;
    for (size_t index = 0; index < count; ++index)
      first[index] = operand(index);
    return first;
  }
  /// The operand at that place in the op's definition; null if the op leaves it out.
  Tensor optionalOperand(unsigned place) const;
  /// As it is declared, and so unknown where the model has a `?`.
  Shape resultShape() const;
  mlir::Type resultElement() const;

  mlir::Attribute attribute(llvm::StringRef name) const { return attributes.get(name); }
  /// These give `otherwise` for an absent attribute.
  Dims ints(llvm::StringRef name, std::optional<Dims> otherwise = {}) const;
  int64_t integer(llvm::StringRef name, std::optional<int64_t> otherwise = {}) const;
  double number(llvm::StringRef name, std::optional<double> otherwise = {}) const;
  /// Of a string, or the case of a `#ttcore` enumeration, which must be one of `choices`. An absent
  /// attribute is the first.
  llvm::StringRef choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices) const;
  bool is(llvm::StringRef name) const { return operation->getName().stripDialect() == name; }

  /// Builds one of Tenon's ops, and throws its verifier's message if it is wrong.
  Tensor createVerified(llvm::StringRef name, mlir::ValueRange operands, mlir::Type type,
                        llvm::ArrayRef<mlir::NamedAttribute> attributes) const;

  mlir::Operation *operation;
  ttir::Builder &b;

private:
  mlir::NamedAttrList attributes;
};

struct Results : llvm::SmallVector<Tensor, 3> {
  using SmallVector::SmallVector;
  Results(Tensor only) : SmallVector{only} {}
};

using Rule = Results (*)(const Source &);
/// The names of ops, with spaces between them, and their rule.
using Rules = std::vector<std::pair<llvm::StringRef, Rule>>;

Rules elementwiseRules();
Rules movementRules();
Rules reductionRules();
Rules normalizationRules();
Rules convolutionRules();
Rules poolingRules();
Rules attentionRules();
Rules cacheRules();
Rules collectiveRules();
Rules quantizationRules();
Rules randomRules();
Rules trainingRules();
Rules expertRules();

/// If the module quantizes, gives its quantized tensors their storage types. The ops that convert
/// them keep what their rule needs.
void storeQuantizedTypes(mlir::ModuleOp module);

/// For an elementwise op of Tenon's whose element types differ.
Results mixedElementwise(const Source &op);

/// The promotion of tt-mlir's rules. Complex numbers win over floats, and those over integers.
/// Otherwise it is a type that holds the values of both.
mlir::Type promoteTypes(mlir::Type first, mlir::Type second);
/// `x`, as the type that it takes beside elements of `other`.
inline Tensor promote(Tensor x, mlir::Type other) { return x.to(promoteTypes(other, x.element())); }

/// `count` sizes of a window, from an attribute that may give fewer. None is absurdly large.
Dims windowSizes(const Source &op, llvm::StringRef name, size_t count, int64_t least);

ttir::PoolArguments poolOf(const Source &op);

} // namespace tenon::ttmlir

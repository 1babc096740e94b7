// A rule builds the results of one of tt-mlir's ops. They are then cast to their declared types.
#pragma once

#include "compiler/frontends/ttmlir/Array.h"

#include "mlir/IR/BuiltinOps.h"

namespace tenon::ttmlir {

/// The op that is being read. Asking for what it lacks throws.
class Source {
public:
  Source(mlir::Operation *op, ttir::Builder &b);

  Array operator[](unsigned index) const;
  /// The operand at that place in the op's definition, which may leave it out.
  std::optional<Array> optional(unsigned place) const;
  Ints shape() const;
  mlir::Type element() const;

  mlir::Attribute get(llvm::StringRef name) const { return attributes.get(name); }
  /// These give `otherwise` for an absent attribute.
  Shape ints(llvm::StringRef name, std::optional<Shape> otherwise = {}) const;
  int64_t integer(llvm::StringRef name, std::optional<int64_t> otherwise = {}) const;
  double number(llvm::StringRef name, std::optional<double> otherwise = {}) const;
  /// Of a string, or the case of a `#ttcore` enumeration, which must be one of `choices`. An absent
  /// attribute is the first.
  llvm::StringRef choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices) const;
  bool is(llvm::StringRef name) const { return op->getName().stripDialect() == name; }

  /// Builds one of Tenon's ops, and throws its verifier's message if it is wrong.
  Array create(llvm::StringRef name, mlir::ValueRange operands, Ints shape,
               llvm::ArrayRef<mlir::NamedAttribute> attributes) const;

  mlir::Operation *op;
  ttir::Builder &b;

private:
  mlir::NamedAttrList attributes;
};

struct Results : llvm::SmallVector<Array, 3> {
  using SmallVector::SmallVector;
  Results(const Array &only) : SmallVector{only} {}
};

using S = const Source &;
using Rule = Results (*)(S);
/// A rule that is one expression of `s`.
#define IS(formula) [](S s) -> Results { return formula; }

/// The names of ops, with spaces between them, and their rule.
using Rules = std::vector<std::pair<llvm::StringRef, Rule>>;

Rules elementwiseRules();
Rules movementRules();
Rules reductionRules();
Rules windowRules();
Rules attentionRules();
Rules collectiveRules();

inline constexpr llvm::StringLiteral meshesAttr = "ttcore.meshes";
/// Empty if the module states none that can be used.
Shape meshOf(mlir::ModuleOp module);

/// For an elementwise op of Tenon's whose element types differ.
extern const Rule mixedTypesRule;
/// Along `dim`, each element `count` times, or else all of them `count` times.
Array repeated(const Array &x, int64_t dim, int64_t count, bool interleave);

} // namespace tenon::ttmlir

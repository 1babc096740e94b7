// A rule builds the outputs of an ONNX node. Where opsets differ, it asks for the node's.
//
// A node remembers what its rule has asked for. An attribute or an input that the rule has not, as
// from a newer version of the op, is refused by name and so cannot change a result unnoticed.
#pragma once

#include "compiler/frontends/onnx/Converter.h"

#include "llvm/ADT/StringSet.h"

namespace tenon::onnx {

/// The node that is being converted. Asking for what it lacks throws an `ArgumentError`.
class Node {
public:
  using Name = llvm::StringRef;

  Node(Converter &b, mlir::Operation *op, Tensors inputs)
      : b(b), op(op), tensors(std::move(inputs)), isInputRead(tensors.size()) {}

  int64_t opset() const;
  /// The bits of the attribute `seed`, or else 0.
  uint64_t seed() const;

  Tensor input(size_t index) const;
  /// Null if it is left out.
  Tensor optionalInput(size_t index) const;
  Tensors inputs(size_t first = 0) const;
  /// As a tensor of rank 0.
  Tensor scalarInput(size_t index) const { return input(index).reshape({}); }
  /// The one element of an input, which must be known when compiling.
  int64_t integerInput(size_t index) const { return b.intsIn(scalarInput(index)).front(); }

  size_t outputCount() const { return op->getNumResults(); }
  bool isUsed(size_t output) const {
    return output < outputCount() && !op->getResult(output).use_empty();
  }

  bool has(Name name) const { return op->hasAttr(name); }
  int64_t integer(Name name, std::optional<int64_t> fallback = {}) const;
  /// An integer from 1 to the largest i32.
  int64_t positive(Name name, std::optional<int64_t> fallback = {}) const;
  bool flag(Name name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(Name name, std::optional<double> fallback = {}) const;
  llvm::StringRef text(Name name, llvm::StringRef fallback) const;
  /// The text, which must be one of `choices`. The first is the default.
  llvm::StringRef choice(Name name, std::initializer_list<llvm::StringRef> choices) const;
  /// Null if it is absent or 0.
  mlir::Type type(Name name) const;
  mlir::ElementsAttr tensor(Name name) const;
  mlir::Region &graph(Name name) const;

  // A list that is absent is empty.
  Dims ints(Name name) const;
  llvm::SmallVector<double> reals(Name name) const;
  llvm::SmallVector<llvm::StringRef> texts(Name name) const;
  /// A list of `count` integers from `least` to the largest i32. By default all are `least`.
  Dims ints(Name name, int64_t count, int64_t least) const;
  /// What was an attribute in older opsets, and is an optional input in newer ones.
  Dims intsOrInput(Name name, size_t index) const;

  /// For an attribute that cannot change the result.
  void ignore(Name name) const { readAttributes.insert(name); }
  /// For an attribute of which only the default is supported.
  void expect(Name name, int64_t value) const;
  void requireAllRead() const;

  Converter &b;

private:
  /// Null if it is absent.
  template <class Kind>
  Kind attribute(Name name) const;

  mlir::Operation *op;
  Tensors tensors;
  mutable llvm::BitVector isInputRead;
  mutable llvm::StringSet<> readAttributes;
};

/// An output that the rule does not give is null.
struct Results : Tensors {
  using Tensors::Tensors;
  Results(Tensors all) : Tensors(std::move(all)) {}
  Results(Tensor only) : Tensors{only} {}
};

using Rule = Results (*)(const Node &);
/// The names of ops, with spaces between them, and their rule. `ms.` is short for `com.microsoft.`.
using Rules = std::vector<std::pair<std::string, Rule>>;

/// Null if there is none.
Rule findRule(llvm::StringRef name);

Rules activationRules();
Rules arithmeticRules();
Rules attentionRules();
Rules castRules();
Rules controlRules();
Rules convolutionRules();
Rules creationRules();
Rules indexingRules();
Rules linearAttentionRules();
Rules normalizationRules();
Rules packedWeightRules();
Rules productRules();
Rules quantizationRules();
Rules recurrentRules();
Rules reductionRules();
Rules resizeRules();
Rules samplingRules();
Rules selectionRules();
Rules signalRules();
Rules sliceRules();
Rules transformerRules();
Rules viewRules();

} // namespace tenon::onnx

// What TOSA's rules build their TTIR with. The files beside this one each hold one family's rules.
#pragma once

#include "compiler/frontends/Inliner.h"
#include "compiler/support/Constants.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"

namespace tenon::tosa {

using namespace mlir::tosa;
using ttir::Ints;
using ttir::join;
using ttir::Kind;
using ttir::Lowered;
using ttir::Tensor;

class Converter;

/// How each op becomes TTIR.
class Rules {
public:
  using Rule = std::function<Lowered(Converter &, mlir::Operation *)>;

  template <class... Ops>
  void add(Lowered (*...rules)(Converter &, Ops)) {
    (byName.try_emplace(Ops::getOperationName(),
                        [rule = rules](Converter &b, mlir::Operation *op) {
                          return rule(b, mlir::cast<Ops>(op));
                        }),
     ...);
  }

  llvm::StringMap<Rule> byName;
};

void addControlRules(Rules &rules);
void addElementwiseRules(Rules &rules);
void addScalingRules(Rules &rules);
void addProductRules(Rules &rules);
void addReductionRules(Rules &rules);
void addDataMovementRules(Rules &rules);
void addResizeRule(Rules &rules);
void addFourierRules(Rules &rules);

class Converter : public Inliner {
public:
  /// `batch`, if above 0, is the size of each argument's leading `?`.
  Converter(mlir::OpBuilder &builder, mlir::ModuleOp module, bool legacyCasts, int64_t batch);

  /// The tensor that holds an operand.
  Tensor operator[](Value source) { return {*this, leaves(source).front()}; }
  /// An operand of one element, such as a zero point, with rank 0.
  Tensor single(Value source) { return (*this)[source].reshape({}); }
  /// The value of an operand of type `!tosa.shape`.
  Dims ints(Value source);
  /// The element type that a tensor is held in.
  mlir::Type stored(Value source) { return storedType(mlir::getElementTypeOrSelf(source)); }
  /// An i48 is held in an i64, and a quantized value in its storage type.
  static mlir::Type storedType(mlir::Type element);
  /// A constant of the model, as a tensor of `element`; null after an error.
  mlir::ElementsAttr storedValue(mlir::ElementsAttr value, mlir::Type element);

  /// Reports one of the specification's ERROR_IF rules if it is broken, and returns whether it is.
  template <class... Parts>
  bool errorIf(bool isBroken, const Parts &...rule) {
    if (isBroken)
      ((error() << "breaks ERROR_IF: ") << ... << rule);
    return isBroken;
  }

  /// The same for a rule on sizes. What depends on symbols is left for each call to check.
  template <class... Parts>
  bool errorIf(Claim isBroken, const Parts &...rule) {
    return errorIf(!demand(!isBroken), rule...);
  }

  const bool legacyCasts;
  /// The value that each variable has at this point of the program.
  llvm::MapVector<llvm::StringRef, Value> variables;

private:
  Lowered lower(mlir::Operation *op) override;
  Types leafTypesOf(mlir::Type type) const override;
  /// A shape is no tensor. The ops that use it read its value, and then it is dead.
  bool isKept(mlir::Operation *op) const override { return mlir::isa<ConstShapeOp>(op); }
  bool isDeclaration(mlir::Operation *op) const override { return mlir::isa<VariableOp>(op); }
  mlir::Type inputType(mlir::Type declared) const override;
  llvm::StringRef adviceOnInputs() const override {
    return "; the option batch=N fills in a leading `?`";
  }
  Lowered convertBody(mlir::func::FuncOp source, mlir::func::FuncOp target) override;

  mlir::ElementsAttr initialValue(VariableOp variable);

  int64_t batch;
  Rules rules;
};

inline bool isInt48(mlir::Value source) { return mlir::getElementTypeOrSelf(source).isInteger(48); }
/// Whether a tensor is a constant, and zero throughout.
bool isZero(mlir::Value tensor);
template <class Op>
bool ignoresNaN(Op op, mlir::Value input) {
  return op.getNanMode() == NanPropagationMode::IGNORE && !elementOf(input).isInteger();
}
/// Sums of floats are taken in f32 or wider, whatever `acc_type` would settle for.
mlir::Type accumulatorFor(mlir::Type element);
/// TOSA lists the low and the high padding of each dimension together.
ttir::SlidingWindow windowOf(Ints kernel, Ints stride, Ints dilation, Ints pad);
/// Reports windows that do not end where the padded input does. MLIR's verifier checks that only
/// where the result's size is written out.
bool anyStrideMisses(Converter &b, const Shape &input, const ttir::SlidingWindow &window);
/// `value * multiplier / 2^shift`, rounded as `apply_scale_32` does, in the type of `value`.
Tensor applyScale(Tensor value, Tensor multiplier, Tensor shift, bool doubleRound);

} // namespace tenon::tosa

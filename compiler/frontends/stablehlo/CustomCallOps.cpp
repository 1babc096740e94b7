#include "compiler/frontends/stablehlo/CustomCallOps.h"

#include "compiler/frontends/stablehlo/CustomCalls.h"
#include "compiler/frontends/stablehlo/Tiling.h"
#include "compiler/ttir/ir/CallbackOp.h"
#include "compiler/ttir/ir/CheckOp.h"

#include "compiler/support/sizes/Symbols.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// `mhlo.erf` stands for `chlo.erf`, and JAX's `cpu_lgamma_ffi` for `chlo.lgamma`. Empty for a call
/// that has no such name.
std::string chloNameOf(CustomCallOp op) {
  StringRef name = op.getCallTargetName();
  if (!name.consume_front("mhlo.") && !(name.consume_front("cpu_") && name.consume_back("_ffi")))
    return "";
  return name == "topk" ? "chlo.top_k" : "chlo." + name.str();
}

Lowered lowerMhloCall(Lowering &b, CustomCallOp op) {
  NamedAttrList attributes(op->getAttrOfType<DictionaryAttr>("mhlo.attributes"));
  auto largest = dyn_cast_if_present<BoolAttr>(attributes.get("largest"));
  if (!largest || largest.getValue() || op.getNumOperands() != 1 ||
      !isTensor(op.getOperand(0).getType()))
    return b.lowerAs(chloNameOf(op), op.getInputs(), op.getResultTypes(), attributes);
  // The smallest are the largest in the opposite order.
  auto reversed = [&](Value values) {
    Tensor x(b, values);
    return info(x.element()).isFloat() ? -x : ~x;
  };
  Lowered top =
      b.lowerAs(chloNameOf(op), reversed(op.getOperand(0)), op.getResultTypes(), attributes);
  if (top)
    top->front() = reversed(top->front());
  return top;
}

Lowered lowerAnnotation(Lowering &, CustomCallOp op) { return leaves(op.getInputs()); }

/// The exact answer is the best approximation: sort, and keep the first k.
Lowered lowerApproxTopK(Lowering &b, CustomCallOp op) {
  Checker c(op);
  unsigned count = op.getNumResults();
  auto dim = dyn_cast_if_present<IntegerAttr>(op.getOption("reduction_dim"));
  ArrayAttr comparators = op.getCalledComputationsAttr();
  if (!c.require("",
                 count > 0 && op.getNumOperands() == 2 * count && dim && comparators &&
                     comparators.size() == 1 && llvm::all_of(op.getOperandTypes(), isTensor) &&
                     llvm::all_of(op.getResultTypes(), isTensor),
                 "it needs an input and an init value for each result, a reduction_dim and a "
                 "comparator"))
    return std::nullopt;
  ValueRange inputs = op.getInputs().take_front(count);
  Shape shape = shapeOf(inputs.front()), kept = shapeOf(op.getResult(0));
  int64_t along = dim.getValue().getLimitedValue(INT64_MAX);
  if (!c.shape("", "each input", inputs, shape) ||
      !c.count("", "the result's shape", kept, shape.size()) ||
      !c.inRange("", "reduction_dim", along, shape.size()) ||
      !c.within("", "the number of elements to keep", kept[along], shape[along]))
    return std::nullopt;
  Values sorted = b.sortWith(inputs, along, [&](ValueRange pairs) -> Lowered {
    Lowered first = b.inlineCall(cast<FlatSymbolRefAttr>(comparators[0]).getValue(), pairs);
    if (first && !c.types("", "the comparator's result", TypeRange(*first),
                          tensorType({}, b.builder.getI1Type())))
      return std::nullopt;
    return first;
  });
  return llvm::map_to_vector(
      sorted, [&](Value each) -> Value { return b.sliceDim(each, along, 0, kept[along]); });
}

/// What a condition says, as directly as its form allows. Empty if that is not known.
std::optional<Constraint> toConstraint(Lowering &b, Value condition) {
  auto comparison = condition.getDefiningOp<ElementwiseOp>();
  bool isEquation = comparison && comparison.getKind() == Kind::Eq;
  if (isEquation || (comparison && comparison.getKind() == Kind::Ge)) {
    std::optional<Shape> lhs = b.evaluate(comparison->getOperand(0));
    std::optional<Shape> rhs = b.evaluate(comparison->getOperand(1));
    if (lhs && rhs && !(lhs->front() - rhs->front()).isUnknown())
      return Constraint{.margin = lhs->front() - rhs->front(), .isEquation = isEquation};
  }
  std::optional<Shape> holds = b.constantInts("its condition", condition);
  if (!holds)
    return std::nullopt;
  return Constraint{.margin = max(holds->front(), -holds->front()) - 1};
}

/// A condition on symbolic shapes. `{0}`, `{1}`... in its message are the other operands.
Lowered lowerShapeAssertion(Lowering &b, CustomCallOp op) {
  auto isInteger = [](Type type) {
    return isTensor(type) && cast<ShapedType>(type).getRank() == 0 &&
           getElementTypeOrSelf(type).isInteger();
  };
  if (op.getInputs().empty() || !llvm::all_of(op.getOperandTypes(), isInteger))
    return op.emitOpError("needs a condition and integers, all of rank 0");
  std::optional<Constraint> constraint = toConstraint(b, op.getInputs().front());
  if (!constraint)
    return std::nullopt;
  Size margin = constraint->margin;
  if (constraint->isEquation ? margin == 0 : surely(margin >= 0))
    return Values();

  auto text = op->getAttrOfType<StringAttr>("error_message");
  std::string message = text ? text.str() : "a shape assertion fails";
  bool canHold = possibly(margin >= 0) && (!constraint->isEquation || possibly(margin <= 0));
  for (auto [index, operand] : llvm::enumerate(op.getInputs().drop_front())) {
    std::optional<Shape> value = b.evaluate(operand);
    constraint->shown.push_back(value ? value->front() : 0);
    // A call fills in what it checks itself.
    if (canHold && value)
      continue;
    SmallVector<StringRef> pieces;
    StringRef(message).split(pieces, "{" + std::to_string(index) + "}");
    message = llvm::join(pieces, value ? value->front().str() : "?");
  }
  if (!canHold)
    return op.emitError(message);
  constraint->message = message;
  Symbols::of(op.getContext()).constrain(*constraint);
  return Values();
}

/// StableHLO has no op that raises an error, so this call stands for `ttir.check`.
Lowered lowerCheck(Lowering &b, CustomCallOp op) {
  auto message = op->getAttrOfType<StringAttr>("error_message");
  if (!Checker(op).require("",
                           message && !op.getInputs().empty() && op.getNumResults() == 0 &&
                               llvm::all_of(op.getOperandTypes(), isTensor),
                           "it needs a condition, an error_message and no result"))
    return std::nullopt;
  auto check = ttir::CheckOp::create(b.builder, b.location, op.getInputs().front(),
                                     op.getInputs().drop_front(), message,
                                     op->getAttrOfType<StringAttr>("error_kind"));
  if (failed(check.verify()))
    return std::nullopt;
  return Values();
}

/// What tenon/_jax/callbacks.py writes for `jax.debug.print` and its kin.
Lowered lowerCallback(Lowering &b, CustomCallOp op) {
  auto number = dyn_cast_if_present<IntegerAttr>(op.getOption("number"));
  auto label = dyn_cast_if_present<StringAttr>(op.getOption("label"));
  auto onEachRank = dyn_cast_if_present<BoolAttr>(op.getOption("on_each_rank"));
  SmallVector<Type> types = leafTypes(op.getResultTypes());
  if (!Checker(op).require(
          "", number && label && onEachRank && llvm::all_of(types, ttir::isStorableTensor),
          "it needs a number, a label, on_each_rank and results of fixed shapes"))
    return std::nullopt;
  auto callback = ttir::CallbackOp::create(b.builder, b.location, types, leaves(op.getInputs()),
                                           number.getValue().getLimitedValue(), label.getValue(),
                                           onEachRank.getValue());
  return Values(callback.getResults());
}

/// As in `lapack_sgetrf_ffi`, whose `s` gives the element type.
bool isLapackCall(StringRef name) {
  return name.consume_front("lapack_") && name.consume_back("_ffi") && name.size() > 1 &&
         StringRef("sdcz").contains(name.front());
}

struct Target {
  StringLiteral name;
  Lowered (*lower)(Lowering &, CustomCallOp);
};

/// All but the calls of LAPACK and of CHLO's ops, which have tables of their own.
constexpr Target targets[] = {
    {"Sharding", lowerAnnotation},
    {"xla.sdy.FuncResultSharding", lowerAnnotation},
    {"annotate_device_placement", lowerAnnotation},
    {"LayoutConstraint", lowerAnnotation},
    {"SPMDFullToShardShape", lowerCutOrJoin},
    {"SPMDShardToFullShape", lowerCutOrJoin},
    {"ApproxTopK", lowerApproxTopK},
    {"stablehlo.dynamic_top_k", lowerDynamicTopK},
    {"stablehlo.dynamic_approx_top_k", lowerDynamicTopK},
    {"stablehlo.dynamic_rng_bit_generator", lowerDynamicRngBits},
    {"stablehlo.dynamic_reduce_window", lowerDynamicReduceWindow},
    {"shape_assertion", lowerShapeAssertion},
    {"tenon.callback", lowerCallback},
    {"tenon.check", lowerCheck},
    {"Eigh", lowerLinearAlgebra},
    {"LuDecomposition", lowerLinearAlgebra},
    {"ProductOfElementaryHouseholderReflectors", lowerLinearAlgebra},
    {"Qr", lowerLinearAlgebra},
};

} // namespace

bool travelsWrapped(StringRef name, MLIRContext *context) {
  if (name == "chlo.top_k")
    return true;
  // The elementwise functions are the ops of CHLO that have no attributes.
  std::optional<RegisteredOperationName> op = RegisteredOperationName::lookup(name, context);
  return op && op->getDialectNamespace() == "chlo" && op->getAttributeNames().empty();
}

Attribute CustomCallOp::getOption(StringRef name) {
  for (Attribute config : {getBackendConfigAttr(), (*this)->getAttr("mhlo.backend_config")})
    if (auto options = dyn_cast_if_present<DictionaryAttr>(config))
      return options.get(name);
  return {};
}

bool CustomCallOp::check(Checker &c) {
  Attribute config = getBackendConfigAttr();
  return c.require("I4", !config || isa<StringAttr, DictionaryAttr>(config),
                   "backend_config must be a string or a dictionary");
}

Lowered CustomCallOp::lower(Lowering &b) {
  if ((*this)->hasAttr(resultShapesAttr))
    return lowerWithResultShapes(b, *this);
  for (const Target &target : targets)
    if (target.name == getCallTargetName())
      return target.lower(b, *this);
  if (isLapackCall(getCallTargetName()))
    return lowerLinearAlgebra(b, *this);
  if (travelsWrapped(chloNameOf(*this), getContext()))
    return lowerMhloCall(b, *this);
  return emitOpError("calls @") << getCallTargetName() << ", which is not a supported custom call";
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/CustomCallOps.inc"

#include "compiler/frontends/stablehlo/CustomCallOps.h"

#include "compiler/frontends/stablehlo/CustomCalls.h"
#include "compiler/ttir/ir/CheckOp.h"

#include "llvm/Support/Regex.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// CHLO ops travel as custom calls, because the portable form of StableHLO cannot hold them.
Lowered lowerMhloCall(Lowering &b, CustomCallOp op) {
  StringRef name = op.getCallTargetName().split('.').second;
  auto attributes = op->getAttrOfType<DictionaryAttr>("mhlo.attributes");
  if (auto largest = attributes ? attributes.getAs<BoolAttr>("largest") : nullptr;
      largest && !largest.getValue())
    return op.emitOpError("is supported only with largest = true");
  return b.lowerAs(name == "topk" ? "chlo.top_k" : "chlo." + name.str(), op.getInputs(),
                   op.getResultTypes(),
                   attributes ? attributes.getValue() : ArrayRef<NamedAttribute>());
}

Lowered lowerAnnotation(Lowering &, CustomCallOp op) { return leaves(op.getInputs()); }

Lowered lowerOlderShardMap(Lowering &b, CustomCallOp op) {
  if (b.grid.partitions == 1 && op.getOperandTypes() == op.getResultTypes())
    return leaves(op.getInputs());
  return b.error() << "is a shard_map in GSPMD's form; export it with jax_use_shardy_partitioner "
                      "on, as it is by default";
}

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
  Ints shape = shapeOf(inputs.front()), kept = shapeOf(op.getResult(0));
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

/// A condition on symbolic shapes. `{0}`, `{1}`... in its message are the other operands.
Lowered lowerShapeAssertion(Lowering &b, CustomCallOp op) {
  auto isInteger = [](Type type) {
    return isTensor(type) && cast<ShapedType>(type).getRank() == 0 &&
           getElementTypeOrSelf(type).isInteger();
  };
  if (op.getInputs().empty() || !llvm::all_of(op.getOperandTypes(), isInteger))
    return op.emitOpError("needs a condition and integers, all of rank 0");
  std::optional<Shape> holds = b.constantInts("its condition", op.getInputs().front());
  if (!holds)
    return std::nullopt;
  if (holds->front())
    return Values();
  auto text = op->getAttrOfType<StringAttr>("error_message");
  std::string message = text ? text.str() : "a shape assertion fails";
  for (auto [index, operand] : llvm::enumerate(op.getInputs().drop_front())) {
    std::optional<Shape> value = b.evaluate(operand);
    SmallVector<StringRef> pieces;
    StringRef(message).split(pieces, "{" + std::to_string(index) + "}");
    message = llvm::join(pieces, value ? std::to_string(value->front()) : "?");
  }
  return op.emitError(message);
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

struct Target {
  /// A regular expression for the whole name.
  const char *names;
  Lowered (*lower)(Lowering &, CustomCallOp);
};

constexpr Target targets[] = {
    {"Sharding|xla\\.sdy\\.FuncResultSharding", lowerAnnotation},
    {"SPMDFullToShardShape|SPMDShardToFullShape", lowerOlderShardMap},
    {"annotate_device_placement|LayoutConstraint", lowerAnnotation},
    {"ApproxTopK", lowerApproxTopK},
    {"stablehlo\\.dynamic_(approx_)?top_k", lowerDynamicTopK},
    {"stablehlo\\.dynamic_rng_bit_generator", lowerDynamicRngBits},
    {"stablehlo\\.dynamic_reduce_window", lowerDynamicReduceWindow},
    {"mhlo\\.(topk|erf(c|_inv)?|lgamma|digamma|tan|acosh?|asinh?|atanh?|cosh|sinh)", lowerMhloCall},
    {"shape_assertion", lowerShapeAssertion},
    {"tenon\\.check", lowerCheck},
    {"lapack_[sdcz].+_ffi|Qr|ProductOfElementaryHouseholderReflectors|Eigh|LuDecomposition",
     lowerLinearAlgebra},
};

} // namespace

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
    if (llvm::Regex(std::string("^(") + target.names + ")$").match(getCallTargetName()))
      return target.lower(b, *this);
  return emitOpError("calls @") << getCallTargetName() << ", which is not a supported custom call";
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/CustomCallOps.inc"

#include "compiler/frontends/ttmlir/Calls.h"

#include "compiler/frontends/ttmlir/Rule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

/// An operand of a call.
struct Operand {
  /// Among those in the op's definition.
  unsigned place;
  /// The option that says whether it is there. Without that option, it is there if the call has
  /// operands to spare. Empty if it always is.
  StringRef option = "";
};

struct Target {
  StringRef name;
  /// In the call's order. Empty if that is the op's, and none is left out.
  SmallVector<Operand> operands = {};
  /// The op's name, where it is not the call's without its prefix.
  StringRef op = "";
};

const Target *findTarget(StringRef name) {
  constexpr StringLiteral mask = "has_attention_mask", sink = "has_attention_sink",
                          position = "has_cur_pos_tensor", value = "has_value";
  static const Target targets[] = {
      {"tt.mark_argument"},
      {"tt.fill_cache"},
      {"tt.update_cache"},
      {"tt.paged_fill_cache"},
      {"tt.paged_update_cache"},
      {"tt.scaled_dot_product_attention", {{0}, {1}, {2}, {3, mask}, {4, sink}}},
      {"tt.scaled_dot_product_attention_decode", {{0}, {1}, {2}, {4}, {3, mask}, {5, sink}}},
      {"tt.paged_scaled_dot_product_attention_decode",
       {{0}, {1}, {2}, {3}, {5, mask}, {6, position}, {7, sink}}},
      {"tt.chunked_scaled_dot_product_attention"},
      {"tt.flash_mla_prefill", {{0}, {1}, {2, value}, {3, mask}}},
      {"tt.paged_flash_mla_decode",
       {{0}, {1}, {2, value}, {3}, {4, mask}, {5, position}, {6, sink}},
       "paged_flash_multi_latent_attention_decode"},
      {"tt.indexer_score_dsa"},
      {"tt.sampling"},
      {"tt.sparse_matmul"},
      {"tt.all_to_all_dispatch"},
      {"tt.all_to_all_combine", {}, "all_to_all_combine_on_mesh"},
      {"tt.moe_expert_token_remap"},
      {"tenstorrent.gather", {}, "gather"},
      {"tenstorrent.gather_dim", {}, "gather"},
  };
  const Target *found = std::ranges::find(targets, name, &Target::name);
  return found == std::end(targets) ? nullptr : found;
}

/// A front end of XLA can write only strings, such as `True` and `0.125`.
Attribute typed(Builder &builder, Attribute given) {
  auto text = dyn_cast<StringAttr>(given);
  int64_t whole = 0;
  double real = 0;
  if (!text)
    return given;
  if (text.getValue().equals_insensitive("true") || text.getValue().equals_insensitive("false"))
    return builder.getBoolAttr(text.getValue().equals_insensitive("true"));
  if (llvm::to_integer(text.getValue(), whole, 10))
    return builder.getI64IntegerAttr(whole);
  return llvm::to_float(text.getValue(), real) ? builder.getF64FloatAttr(real) : given;
}

NamedAttrList optionsOf(Operation *call) {
  Builder builder(call);
  NamedAttrList attributes = attributesOf(call), options;
  for (StringRef name :
       {"mhlo.frontend_attributes", "tt.composite_attributes", "composite_attributes"})
    if (auto given = dyn_cast_if_present<DictionaryAttr>(attributes.get(name)))
      for (NamedAttribute option : given)
        options.set(option.getName(), typed(builder, option.getValue()));
  return options;
}

/// Puts the operands in the op's order, and says which of its places they fill.
LogicalResult arrangeOperands(Operation *call, const Target &target, OperationState &state) {
  auto statedOf = [&](const Operand &operand) -> std::optional<bool> {
    auto stated = dyn_cast_if_present<BoolAttr>(state.attributes.get(operand.option));
    return operand.option.empty() ? true : stated ? std::optional(stated.getValue()) : std::nullopt;
  };
  int64_t required =
      llvm::count_if(target.operands, [&](const Operand &each) { return statedOf(each) == true; });
  int64_t spare = call->getNumOperands() - required;
  std::map<unsigned, Value> byPlace;
  for (const Operand &operand : target.operands) {
    std::optional<bool> stated = statedOf(operand);
    bool takesSpare = !stated && spare > 0;
    spare -= takesSpare;
    if ((stated == true || takesSpare) && spare >= 0)
      byPlace.emplace(operand.place, call->getOperand(byPlace.size()));
  }
  if (spare != 0)
    return call->emitOpError("calls @")
           << target.name << " with " << call->getNumOperands()
           << " operands, but its options describe " << call->getNumOperands() - spare;
  SmallVector<int32_t> isThere(byPlace.rbegin()->first + 1);
  for (auto [place, operand] : byPlace) {
    isThere[place] = 1;
    state.addOperands(operand);
  }
  state.addAttribute("operandSegmentSizes", DenseI32ArrayAttr::get(call->getContext(), isThere));
  return success();
}

LogicalResult replaceByOp(Operation *call, const Target &target) {
  call->getContext()->loadDialect<ttir::TTIRDialect>();
  StringRef name = target.op.empty() ? target.name.split('.').second : target.op;
  OperationState state(call->getLoc(), ("ttir." + name).str());
  state.attributes = optionsOf(call);
  state.attributes.erase("operandSegmentSizes");
  if (target.operands.empty())
    state.addOperands(call->getOperands());
  else if (failed(arrangeOperands(call, target, state)))
    return failure();

  auto tuple =
      call->getNumResults() == 1 ? dyn_cast<TupleType>(call->getResultTypes()[0]) : nullptr;
  state.addTypes(tuple ? TypeRange(tuple.getTypes()) : TypeRange(call->getResultTypes()));
  OpBuilder builder(call);
  Operation *op = builder.create(state);
  if (tuple)
    op = builder.create(OperationState(call->getLoc(), "stablehlo.tuple", op->getResults(), tuple));
  call->replaceAllUsesWith(op);
  call->erase();
  return success();
}

/// As in tt-mlir, the decomposition serves only for a composite that is not known by its name.
LogicalResult replaceComposite(Operation *composite) {
  NamedAttrList attributes = attributesOf(composite);
  auto name = dyn_cast_if_present<StringAttr>(attributes.get("composite_name"));
  auto decomposition = dyn_cast_if_present<FlatSymbolRefAttr>(attributes.get("decomposition"));
  if (!name || !decomposition)
    return composite->emitOpError("needs a `composite_name` and a `decomposition`");
  if (const Target *target = findTarget("tt." + name.str()))
    return replaceByOp(composite, *target);
  OpBuilder builder(composite);
  composite->replaceAllUsesWith(func::CallOp::create(builder, composite->getLoc(), decomposition,
                                                     composite->getResultTypes(),
                                                     composite->getOperands()));
  composite->erase();
  return success();
}

} // namespace

LogicalResult replaceCallsByOps(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    if (op->getName().getStringRef() == "ttcore.composite")
      return replaceComposite(op);
    if (op->getName().getStringRef() != "stablehlo.custom_call")
      return success();
    auto name = op->getAttrOfType<StringAttr>("call_target_name");
    const Target *target = name ? findTarget(name) : nullptr;
    return target ? replaceByOp(op, *target) : success();
  });
  return failure(walk.wasInterrupted());
}

} // namespace tenon::ttmlir

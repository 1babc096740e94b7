#include "compiler/frontends/stablehlo/Sharding.h"

#include "compiler/frontends/stablehlo/Tiling.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tenon::sdy {
namespace {

auto shardingsOf(ManualComputationOp op) {
  return llvm::map_range(llvm::concat<const Attribute>(op.getInShardings().getValue(),
                                                       op.getOutShardings().getValue()),
                         llvm::CastTo<ShardingAttr>);
}

bool splits(Attribute annotation, Operation *op) {
  if (auto older = dyn_cast_if_present<StringAttr>(annotation))
    return older.getValue().contains("devices=");
  auto sharding = dyn_cast_if_present<ShardingAttr>(annotation);
  MeshAttr mesh = sharding ? meshOf(sharding, op) : nullptr;
  auto isLong = [&](Attribute axis) {
    std::optional<int64_t> index = mesh.find(axis);
    return !index || mesh.getSizes()[*index] > 1;
  };
  return mesh && (!sharding.getUnreduced().empty() ||
                  llvm::any_of(sharding.getDims(),
                               [&](ArrayAttr axes) { return llvm::any_of(axes, isLong); }));
}

bool computes(Operation *op) {
  return !isa<ManualComputationOp, ShardingConstraintOp, ReshardOp, ShardingGroupOp, func::CallOp>(
             op) &&
         !op->hasTrait<OpTrait::IsTerminator>() && !stablehlo::belongsToShardMap(op);
}

/// The same, with no dimension split: what a rank has is then taken as it is.
ArrayAttr unsplit(ArrayAttr shardings, unsigned index) {
  SmallVector<Attribute> all(shardings.getValue());
  auto old = cast<ShardingAttr>(all[index]);
  SmallVector<ArrayAttr> dims(old.getDims().size(), ArrayAttr::get(old.getContext(), {}));
  all[index] = ShardingAttr::get(old.getContext(), old.getMesh(), dims, old.getUnreduced());
  return ArrayAttr::get(old.getContext(), all);
}

/// A `jax.jit` around a `shard_map` is a call. A callee is entered in one round only, which ends
/// any recursion.
void inlineCalls(func::FuncOp entry) {
  SymbolTable symbols(entry->getParentOp());
  DenseMap<Operation *, int> roundOf{{entry, -1}};
  for (int round = 0, inlined = 1; std::exchange(inlined, 0) > 0; ++round)
    for (func::CallOp call : llvm::to_vector(entry.getOps<func::CallOp>())) {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (!callee || !callee.getBody().hasOneBlock() ||
          !isa<func::ReturnOp>(callee.front().back()) ||
          roundOf.try_emplace(callee, round).first->second != round)
        continue;
      OpBuilder builder(call);
      IRMapping copies;
      copies.map(callee.getArguments(), call.getOperands());
      for (Operation &op : callee.front())
        builder.clone(op, copies);
      Operation *exit = call->getPrevNode();
      call.replaceAllUsesWith(exit->getOperands());
      exit->erase();
      call.erase();
      ++inlined;
    }
}

bool takeShard(BlockArgument argument) {
  auto viewOf = [](OpOperand &use) -> std::pair<Attribute, Type> {
    auto manual = dyn_cast<ManualComputationOp>(use.getOwner());
    if (!manual)
      return {};
    return {manual.getInShardings()[use.getOperandNumber()],
            manual.getBody().getArgument(use.getOperandNumber()).getType()};
  };
  auto views = llvm::map_to_vector(argument.getUses(), viewOf);
  if (views.empty() || !views[0].first || !llvm::all_equal(views))
    return false;
  argument.setType(views[0].second);
  for (OpOperand &use : argument.getUses()) {
    auto manual = cast<ManualComputationOp>(use.getOwner());
    manual.setInShardingsAttr(unsplit(manual.getInShardings(), use.getOperandNumber()));
  }
  return true;
}

bool giveShard(Value value) {
  auto manual = value.getDefiningOp<ManualComputationOp>();
  if (!manual || !llvm::all_of(value.getUsers(), llvm::IsaPred<func::ReturnOp>))
    return false;
  unsigned index = cast<OpResult>(value).getResultNumber();
  value.setType(manual.getBody().front().back().getOperand(index).getType());
  manual.setOutShardingsAttr(unsplit(manual.getOutShardings(), index));
  return true;
}

} // namespace

MeshAttr meshOf(ShardingAttr sharding, Operation *op) { return meshNamed(sharding.getMesh(), op); }

MeshAttr meshNamed(Attribute name, Operation *op) {
  if (auto symbol = dyn_cast<FlatSymbolRefAttr>(name))
    for (auto mesh : op->getParentOfType<ModuleOp>().getOps<MeshOp>())
      if (mesh.getSymName() == symbol.getValue())
        return mesh.getMesh();
  return dyn_cast<MeshAttr>(name);
}

ttir::Groups devicesAlong(MeshAttr mesh, ttir::Ints axes) {
  ttir::Groups groups = ttir::groupsAlong(mesh.getSizes(), axes);
  if (!mesh.getDevices().empty())
    for (Dims &group : groups)
      group = ttir::pick(mesh.getDevices(), group);
  return groups;
}

std::optional<int64_t> deviceCount(ManualComputationOp op) {
  SmallVector<int64_t> counts;
  for (ShardingAttr sharding : shardingsOf(op)) {
    MeshAttr mesh = meshOf(sharding, op);
    counts.push_back(mesh ? llvm::product_of(mesh.getSizes()) : 0);
  }
  if (!stablehlo::Checker(op).require("", llvm::all_equal(counts) && !llvm::is_contained(counts, 0),
                                      "its shardings must name meshes, of one size"))
    return std::nullopt;
  return counts.empty() ? 1 : counts[0];
}

LogicalResult refuseAutomaticPartitioning(ModuleOp module, bool isPartitioned) {
  auto refuse = [](Location location, const Twine &reason) {
    return emitError(location, "the model needs automatic partitioning, which Tenon lacks: ")
           << reason << "; write that part with jax.shard_map";
  };
  bool computesWhole = module->hasAttr(ttir::jaxDeviceAttr);
  auto visit = [&](Value value, Attribute annotation, Operation *op) -> LogicalResult {
    auto user = llvm::find_if(value.getUsers(), computes);
    if (computesWhole || user == value.user_end() || !splits(annotation, op))
      return success();
    return refuse(user->getLoc(), user->getName().getStringRef() + " takes a sharded tensor");
  };
  llvm::StringSet<> manualAxes;
  module.walk([&](ManualComputationOp op) {
    manualAxes.insert_range(op.getManualAxes().getAsValueRange<StringAttr>());
  });
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (isa<ShardingConstraintOp, ReshardOp>(op))
      return visit(op->getResult(0), op->getAttr("sharding"), op);
    if (auto function = dyn_cast<func::FuncOp>(op); function && !function.isExternal())
      for (BlockArgument argument : function.getArguments())
        for (StringRef name : {"sdy.sharding", "mhlo.sharding"})
          if (failed(visit(argument, function.getArgAttr(argument.getArgNumber(), name), op)))
            return failure();
    if (auto manual = dyn_cast<ManualComputationOp>(op))
      for (ShardingAttr sharding : shardingsOf(manual)) {
        MeshAttr mesh = meshOf(sharding, op);
        if (!sharding.getUnreduced().empty())
          return LogicalResult(refuse(op->getLoc(), "a tensor is left unreduced"));
        for (auto [axis, size] : llvm::zip(mesh.getAxes(), mesh.getSizes()))
          if (size > 1 && !manualAxes.contains(axis))
            return LogicalResult(
                refuse(op->getLoc(), "the axis `" + axis.getValue() + "` is not manual"));
      }
    return success();
  });
  if (walk.wasInterrupted())
    return failure();
  return isPartitioned ? success() : refuse(module.getLoc(), "it is for several devices");
}

} // namespace tenon::sdy

bool tenon::stablehlo::useLocalShards(Operation *function, const BitVector &staysWhole) {
  using namespace sdy;
  auto entry = cast<func::FuncOp>(function);
  inlineCalls(entry);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(entry.front())))
    if (isa<ShardingConstraintOp, ReshardOp>(op) && llvm::none_of(op.getUsers(), computes)) {
      op.replaceAllUsesWith(op.getOperands());
      op.erase();
    }
  bool isAny = false;
  for (BlockArgument argument : entry.getArguments())
    isAny |= !staysWhole[argument.getArgNumber()] && takeShard(argument);
  for (Value result : entry.front().back().getOperands())
    isAny |= giveShard(result);
  entry.setType(FunctionType::get(entry.getContext(), entry.front().getArgumentTypes(),
                                  entry.front().back().getOperandTypes()));
  return isAny;
}

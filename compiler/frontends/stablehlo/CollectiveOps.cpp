#include "compiler/frontends/stablehlo/CollectiveOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

using ttir::Collectives;

bool checkProcessId(Checker &c, Value result) {
  Type id = IntegerType::get(result.getContext(), 32, IntegerType::Unsigned);
  return c.types("", "the result", result.getType(), tensorType({}, id));
}

Tensor rankIn(Lowering &b) { return b.grid.ranks() > 1 ? ttir::ownRank(b) : b.index(0); }

/// The operands but for the roots.
ValueRange dataOf(Operation *op) { return op->getOperands().take_front(op->getNumResults()); }

/// What all collectives ask. `dim` must be one of each operand's.
bool checkCollective(Checker &c, Operation *op, StringRef label = "", StringRef dim = "") {
  int64_t count = op->getNumResults();
  bool hasRoots = op->getAttr("has_dynamic_root") != nullptr;
  auto channel = op->getAttrOfType<ChannelAttr>("channel_handle");
  Type roots = tensorType(count, IntegerType::get(op->getContext(), 32));
  return c.require("", count > 0, "it needs a result") &&
         c.equal("", "the number of operands", op->getNumOperands(), count + hasRoots) &&
         (!hasRoots || c.types("", "the roots", op->getOperand(count).getType(), roots)) &&
         c.require("",
                   !op->getAttr("use_global_device_ids") || (channel && channel.getHandle() > 0),
                   "use_global_device_ids needs a channel above 0") &&
         llvm::all_of(dataOf(op), [&](Value input) {
           return (dim.empty() ||
                   c.inRange(label, dim, op->getAttrOfType<IntegerAttr>(dim).getInt(),
                             rankOf(input))) &&
                  (op->getNumRegions() == 0 ||
                   c.combiner("", "the computation", op->getRegion(0), input));
         });
}

/// Builds each result from its operand, which a computation first promotes.
Lowered lowerEach(Lowering &b, Operation *op,
                  function_ref<Lowered(Collectives &, Value input, int64_t index)> build) {
  std::optional<ttir::Groups> groups = b.grid.groupsOf(op);
  if (!groups)
    return std::nullopt;
  Values results;
  for (auto [index, input] : llvm::enumerate(dataOf(op))) {
    if (groups->empty()) {
      results.push_back(b.zeros(staticShapeOf(input), elementOf(input)));
      continue;
    }
    Collectives all(b, *groups);
    if (!isTensor(typeOf(input).clone(join({all.size(), staticShapeOf(input)}))))
      return b.error() << "is too large for " << all.size() << " ranks";
    Type element = elementOf(op->getNumRegions() ? op->getRegion(0).getArgument(0) : input);
    Lowered result = build(all, b.cast(input, element), index);
    if (!result)
      return std::nullopt;
    results.push_back(result->front());
  }
  return results;
}

auto combinerOf(Lowering &b, Region &computation) {
  return [&](Value lhs, Value rhs) {
    auto apply = [&](ValueRange both) { return b.inlineRegion(computation, both); };
    return b.mapWith({lhs, rhs}, elementOf(lhs), apply).front();
  };
}

/// The position in its group of the source of result `index`, as an i32.
Tensor rootOf(Lowering &b, Operation *op, int64_t index) {
  if (!op->getAttr("has_dynamic_root"))
    return b.scalar(b.builder.getI32Type(), 0);
  return b.sliceDim(op->getOperands().back(), 0, index, index + 1).reshape({});
}

} // namespace

bool ReplicaIdOp::check(Checker &c) { return checkProcessId(c, getResult()); }
Lowered ReplicaIdOp::lower(Lowering &b) {
  return (rankIn(b) / b.grid.partitions).to(elementOf(getResult()));
}

bool PartitionIdOp::check(Checker &c) { return checkProcessId(c, getResult()); }
Lowered PartitionIdOp::lower(Lowering &b) {
  return fmod(rankIn(b), b.grid.partitions).to(elementOf(getResult()));
}

bool AllGatherOp::check(Checker &c) { return checkCollective(c, *this, "C1", "all_gather_dim"); }
Lowered AllGatherOp::lower(Lowering &b) {
  return lowerEach(b, *this, [&](Collectives &all, Value input, int64_t) {
    return all.allGather(input, getAllGatherDim());
  });
}

bool AllReduceOp::check(Checker &c) { return checkCollective(c, *this); }
Lowered AllReduceOp::lower(Lowering &b) {
  return lowerEach(b, *this, [&](Collectives &all, Value input, int64_t) {
    return all.allReduce(input, combinerOf(b, getComputation()));
  });
}

bool ReduceScatterOp::check(Checker &c) {
  return checkCollective(c, *this, "C2", "scatter_dimension");
}
Lowered ReduceScatterOp::lower(Lowering &b) {
  return lowerEach(b, *this, [&](Collectives &all, Value input, int64_t) -> Lowered {
    if (!Checker(*this).require("C1", staticShapeOf(input)[getScatterDimension()] % all.size() == 0,
                                "the scattered dimension must be a multiple of ", all.size()))
      return std::nullopt;
    return all.reduceScatter(input, getScatterDimension(), combinerOf(b, getComputation()));
  });
}

bool AllToAllOp::check(Checker &c) {
  return checkCollective(c, *this, "C1", "split_dimension") &&
         checkCollective(c, *this, "C3", "concat_dimension");
}
Lowered AllToAllOp::lower(Lowering &b) {
  return lowerEach(b, *this, [&](Collectives &all, Value input, int64_t) -> Lowered {
    Checker c(*this);
    if (!c.equal("C8", "split_count", getSplitCount(), all.size()) ||
        !c.require("C2", staticShapeOf(input)[getSplitDimension()] % all.size() == 0,
                   "the split dimension must be a multiple of ", all.size()))
      return std::nullopt;
    return all.allToAll(input, getSplitDimension(), getConcatDimension());
  });
}

bool CollectivePermuteOp::check(Checker &c) { return checkCollective(c, *this); }
Lowered CollectivePermuteOp::lower(Lowering &b) {
  return lowerEach(b, *this,
                   [&](Collectives &all, Value input, int64_t) { return all.permute(input); });
}

bool CollectiveBroadcastOp::check(Checker &c) { return checkCollective(c, *this); }
Lowered CollectiveBroadcastOp::lower(Lowering &b) {
  return lowerEach(b, *this, [&](Collectives &all, Value input, int64_t index) {
    return all.broadcast(input, rootOf(b, *this, index));
  });
}

bool CollectiveReduceOp::check(Checker &c) { return checkCollective(c, *this); }
Lowered CollectiveReduceOp::lower(Lowering &b) {
  return lowerEach(b, *this, [&](Collectives &all, Value input, int64_t index) {
    Tensor total = all.allReduce(input, combinerOf(b, getComputation()));
    Tensor position = all.position();
    Tensor isRoot = equal(position, rootOf(b, *this, index).toIndex());
    return where(isRoot & (position >= 0), total, 0);
  });
}

} // namespace tenon::stablehlo

namespace tenon::interpreter {

using namespace stablehlo;

bool RunParallelOp::check(Checker &c) {
  auto row = getPrograms().empty() ? nullptr : dyn_cast<ArrayAttr>(getPrograms()[0]);
  return c.require("",
                   row && !row.empty() && isa<FlatSymbolRefAttr>(row[0]) && llvm::all_equal(row) &&
                       llvm::all_equal(getPrograms()),
                   "every rank must run the same function");
}

Lowered RunParallelOp::lower(Lowering &b) {
  Values given = leaves(getInputs());
  int64_t ranks = b.grid.ranks(), each = std::ssize(given) / ranks;
  Checker c(*this);
  if (!c.equal("", "the number of operands", std::ssize(given), each * ranks))
    return std::nullopt;
  Values arguments(ValueRange(given).take_front(each));
  for (int64_t i = each; i < std::ssize(given); ++i) {
    Value &argument = arguments[i % each];
    if (!c.type("", "each rank's operand", given[i], argument))
      return std::nullopt;
    Tensor isMine = equal(rankIn(b), b.index(i / each));
    argument = where(isMine, Tensor(b, given[i]), Tensor(b, argument));
  }
  auto callee = cast<FlatSymbolRefAttr>(cast<ArrayAttr>(getPrograms()[0])[0]);
  Lowered own = b.inlineCall(callee.getValue(), arguments);
  if (!own)
    return std::nullopt;
  ttir::Collectives all(b, {otherDims(ranks, {})});
  Values results;
  for (int64_t rank : llvm::seq(ranks))
    for (Value result : *own)
      results.push_back(all.broadcast(result, b.scalar(b.builder.getI32Type(), double(rank))));
  return results;
}

} // namespace tenon::interpreter

#include "compiler/frontends/stablehlo/CollectiveOps.inc"

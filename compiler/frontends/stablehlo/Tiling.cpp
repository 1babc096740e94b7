#include "compiler/frontends/stablehlo/Tiling.h"

#include "compiler/frontends/stablehlo/Sharding.h"
#include "format/Collectives.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

constexpr StringLiteral shardingAttr = "mhlo.sharding", cutName = "SPMDFullToShardShape",
                        joinName = "SPMDShardToFullShape";

bool calls(Operation *op, StringRef name) {
  auto call = dyn_cast_if_present<CustomCallOp>(op);
  return call && call.getCallTargetName() == name;
}

/// Takes `1,2,3` off the front of `text`.
Dims consumeNumbers(StringRef &text) {
  Dims numbers;
  for (uint16_t number = 0; !text.consumeInteger(10, number); text.consume_front(","))
    numbers.push_back(number);
  return numbers;
}

/// The product, or 0 if that is more than the number of ranks can be.
int64_t countOf(Ints sizes) {
  int64_t count = 1;
  for (int64_t size : sizes)
    count = count * size <= mostRanks ? count * size : 0;
  return count;
}

bool isPermutation(Dims numbers, int64_t count) {
  llvm::sort(numbers);
  return numbers == otherDims(count, {});
}

/// Takes `0,2,1,3`, or for the same `<=[2,2]T(1,0)`: a count in that shape, transposed.
Dims consumeDevices(StringRef &text) {
  if (!text.consume_front("<=["))
    return consumeNumbers(text);
  Dims shape = consumeNumbers(text), order = otherDims(shape.size(), {});
  bool isClosed = text.consume_front("]");
  if (text.consume_front("T(")) {
    order = consumeNumbers(text);
    isClosed &= text.consume_front(")");
  }
  if (!isClosed || countOf(shape) == 0 || !isPermutation(order, shape.size()))
    return {};
  return ttir::groupsAlong(shape, order).front();
}

/// As in `{devices=[2,1,4]<=[8] last_tile_dim_replicate}`.
std::optional<Tiling> parse(StringRef text) {
  Tiling tiling;
  if (text == "{replicated}")
    return tiling;
  if (!text.consume_front("{devices=["))
    return std::nullopt;
  tiling.counts = consumeNumbers(text);
  if (!text.consume_front("]"))
    return std::nullopt;
  tiling.devices = consumeDevices(text);
  tiling.hasCopies = text.consume_front(" last_tile_dim_replicate") ||
                     text.consume_front(" last_tile_dims={replicated}");
  bool isValid = text == "}" && !tiling.devices.empty() &&
                 isPermutation(tiling.devices, countOf(tiling.counts));
  return isValid ? std::optional(tiling) : std::nullopt;
}

} // namespace

std::optional<Tiling> Tiling::of(CustomCallOp op) {
  auto text = op->getAttrOfType<StringAttr>(shardingAttr);
  std::optional<Tiling> tiling = text ? parse(text) : std::nullopt;
  if (!tiling)
    op.emitOpError("needs a sharding that gives each device a tile or the whole, with all axes of "
                   "its shard_map manual, but has ")
        << (text ? text.getValue() : "none");
  return tiling;
}

bool cutsOrJoinsShards(Operation *op) { return calls(op, cutName) || calls(op, joinName); }

bool belongsToShardMap(Operation *op) {
  return cutsOrJoinsShards(op) ||
         (calls(op, "Sharding") && llvm::all_of(op->getUsers(), cutsOrJoinsShards));
}

void moveShardingsToCuts(ModuleOp module) {
  module.walk([](CustomCallOp op) {
    if (!calls(op, cutName) || op.getNumOperands() != 1)
      return;
    Operation *annotation = op.getOperand(0).getDefiningOp();
    if (calls(annotation, "Sharding") && annotation->hasAttr(shardingAttr))
      op->setAttr(shardingAttr, annotation->getAttr(shardingAttr));
  });
}

Lowered lowerCutOrJoin(Lowering &b, CustomCallOp op) {
  if (b.grid.partitions == 1 && op.getOperandTypes() == op.getResultTypes())
    return leaves(op.getInputs());
  std::optional<Tiling> tiling = Tiling::of(op);
  Checker c(op);
  if (!tiling || !c.require("", op.getNumOperands() == 1 && isTensor(op.getOperand(0).getType()),
                            "it needs one tensor"))
    return std::nullopt;
  Value tensor = op.getOperand(0);
  if (tiling->counts.empty())
    return tensor;
  if (!c.equal("", "the rank of its sharding", std::ssize(tiling->counts) - tiling->hasCopies,
               rankOf(tensor)))
    return std::nullopt;
  for (int64_t dim : llvm::seq(rankOf(tensor))) {
    ttir::Groups groups = ttir::groupsAlong(tiling->counts, dim);
    for (Dims &group : groups)
      group = pick(tiling->devices, group);
    tensor = sdy::cutOrJoin(b, op, tensor, dim, groups, calls(op, joinName));
    if (!tensor)
      return std::nullopt;
  }
  return tensor;
}

} // namespace tenon::stablehlo

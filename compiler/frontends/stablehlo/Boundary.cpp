#include "compiler/frontends/stablehlo/Boundary.h"

#include "base/Error.h"
#include "compiler/frontends/stablehlo/Sharding.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// From a text such as `{0,1}`. Where the choice is left to Tenon, it is row-major.
Dims parseLayout(StringRef text, int64_t rank) {
  if (text == "default" || text == "auto")
    return {};
  SmallVector<StringRef> numbers;
  llvm::SplitString(text, numbers, "{,}");
  Dims order(numbers.size());
  for (auto [number, dim] : llvm::zip(numbers, order))
    if (!llvm::to_integer(number, dim))
      base::fail("Tenon's device has no layout ", text.str(), ", only orders of the dimensions");
  auto rowMajor = llvm::to_vector(llvm::reverse(llvm::seq(rank)));
  base::require(std::ranges::is_permutation(order, rowMajor), "a layout must name each dimension");
  return llvm::equal(order, rowMajor) ? Dims() : order;
}

void addTiles(Placement &placement, sdy::ShardingAttr sharding, Operation *op) {
  sdy::MeshAttr mesh = sdy::meshOf(sharding, op);
  base::require(mesh != nullptr, "a sharding names no mesh");
  ArrayRef<int64_t> sizes = mesh.getSizes();
  base::Dims tiles, tileOfPlace(llvm::product_of(sizes));
  for (ArrayAttr axes : sharding.getDims()) {
    tiles.push_back(1);
    for (Attribute name : axes) {
      std::optional<int64_t> axis = mesh.find(name);
      base::require(axis.has_value(), "a sharding must name whole axes of its mesh");
      int64_t size = sizes[*axis], stride = llvm::product_of(sizes.drop_front(*axis + 1));
      tiles.back() *= size;
      for (auto [place, tile] : llvm::enumerate(tileOfPlace))
        tile = tile * size + int64_t(place) / stride % size;
    }
  }
  if (llvm::product_of(tiles) == 1)
    return;
  placement.tiles = tiles;
  placement.tileOfDevice = tileOfPlace;
  for (auto [device, tile] : llvm::zip(mesh.getDevices(), tileOfPlace))
    placement.tileOfDevice.at(device) = tile;
}

/// How XLA would most likely have sharded `value`: as an op states, or else as the tensors of the
/// same shape that it comes from. Null if nothing says.
sdy::ShardingAttr inferSharding(Value value, func::FuncOp entry) {
  SetVector<Value> pending;
  pending.insert(value);
  for (size_t next = 0; next < pending.size(); ++next) {
    Attribute stated;
    Operation *op = pending[next].getDefiningOp();
    if (!op)
      stated = entry.getArgAttr(cast<BlockArgument>(pending[next]).getArgNumber(), "sdy.sharding");
    else if (auto manual = dyn_cast<sdy::ManualComputationOp>(op))
      stated = manual.getOutShardings()[cast<OpResult>(pending[next]).getResultNumber()];
    else if (isa<sdy::ShardingConstraintOp, sdy::ReshardOp>(op))
      stated = op->getAttr("sharding");
    if (auto sharding = dyn_cast_if_present<sdy::ShardingAttr>(stated))
      return sharding;
    for (Value operand : op ? op->getOperands() : ValueRange())
      if (isTensor(operand.getType()) && typeOf(operand).getShape() == typeOf(value).getShape())
        pending.insert(operand);
  }
  return {};
}

Placement placementOf(Value value, const NamedAttrList &attributes, func::FuncOp entry) {
  Placement placement;
  placement.isToken = isa<TokenType>(value.getType());
  if (placement.isToken)
    return placement;
  base::require(isTensor(value.getType()), "Tenon's device takes and gives only arrays");
  auto text = [&](StringRef name, StringRef otherwise) {
    auto given = dyn_cast_if_present<StringAttr>(attributes.get(name));
    return given ? given.getValue() : otherwise;
  };
  placement.memoryKind = text("mhlo.memory_kind", placement.memoryKind).str();
  int64_t rank = typeOf(value).getRank();
  llvm::append_range(placement.minorToMajor, parseLayout(text("mhlo.layout_mode", "auto"), rank));
  base::require(!text("mhlo.sharding", "").contains("devices="),
                "Tenon's device takes shardings only in Shardy's form; leave "
                "jax_use_shardy_partitioner on");
  auto sharding = dyn_cast_if_present<sdy::ShardingAttr>(attributes.get("sdy.sharding"));
  if (!sharding && !entry->getBlock()->getOps<sdy::MeshOp>().empty())
    sharding = inferSharding(value, entry);
  if (sharding)
    addTiles(placement, sharding, entry);
  return placement;
}

} // namespace

Boundary boundaryOf(func::FuncOp entry) {
  Boundary boundary;
  for (auto [index, argument] : llvm::enumerate(entry.getArguments()))
    boundary.parameters.push_back(placementOf(argument, entry.getArgAttrDict(index), entry));
  for (auto [index, result] : llvm::enumerate(entry.front().back().getOperands()))
    boundary.results.push_back(placementOf(result, entry.getResultAttrDict(index), entry));
  return boundary;
}

} // namespace tenon::stablehlo

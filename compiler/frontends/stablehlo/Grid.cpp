#include "compiler/frontends/stablehlo/Grid.h"

#include "compiler/frontends/stablehlo/CollectiveOps.h"
#include "compiler/frontends/stablehlo/Sharding.h"
#include "compiler/frontends/stablehlo/Tiling.h"
#include "compiler/ttir/transforms/Passes.h"
#include "format/Collectives.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// What the numbers in a collective's groups stand for.
enum class Ids : uint8_t { Replicas, Partitions, ReplicasOfAllPartitions, Ranks };

Ids idsOf(Operation *op) {
  auto channel = op->getAttrOfType<ChannelAttr>("channel_handle");
  if (!channel || channel.getHandle() <= 0)
    return Ids::Replicas;
  if (op->getAttr("use_global_device_ids"))
    return Ids::Ranks;
  return isa<AllGatherOp, AllReduceOp, ReduceScatterOp>(op) ? Ids::ReplicasOfAllPartitions
                                                            : Ids::Partitions;
}

bool isCollective(Operation *op) {
  return isa<AllGatherOp, AllReduceOp, ReduceScatterOp, AllToAllOp, CollectiveBroadcastOp,
             CollectiveReduceOp, CollectivePermuteOp>(op);
}

std::optional<ttir::Groups> groupsOfMesh(Operation *op, MeshAxesAttr given) {
  Checker c(op);
  sdy::MeshAttr mesh = sdy::meshNamed(given.getMesh(), op);
  if (!c.require("", mesh != nullptr, "replica_groups must name an sdy.mesh"))
    return std::nullopt;
  Dims axes;
  for (Attribute each : given.getAxes()) {
    auto axis = dyn_cast<AxisRefAttr>(each);
    if (!c.require("", axis && !axis.getSubAxisInfo() && mesh.find(axis.getName()), each,
                   " is not a whole axis of the mesh"))
      return std::nullopt;
    axes.push_back(*mesh.find(axis.getName()));
  }
  if (!c.unique("", "the axes of replica_groups", axes))
    return std::nullopt;
  return sdy::devicesAlong(mesh, axes);
}

/// As the op lists them, less the -1 that pads a short one.
std::optional<ttir::Groups> listedGroups(Operation *op) {
  bool isPairs = isa<CollectivePermuteOp>(op);
  StringRef name = isPairs ? "source_target_pairs" : "replica_groups";
  if (auto ofMesh = op->getAttrOfType<MeshAxesAttr>("replica_groups"))
    return groupsOfMesh(op, ofMesh);
  auto table = op->getAttrOfType<DenseIntElementsAttr>(name);
  Checker c(op);
  if (!c.require("",
                 table && table.getType().getRank() == 2 &&
                     table.getElementType().isSignlessInteger(64) &&
                     table.size() <= int64_t{16} * mostRanks,
                 name, " must be a matrix of i64") ||
      (isPairs && !table.empty() &&
       !c.equal("C1", "the length of a pair", table.getType().getDimSize(1), 2)))
    return std::nullopt;
  ttir::Groups groups;
  DenseSet<std::pair<int64_t, int64_t>> seen;
  for (auto [index, id] : llvm::enumerate(table.getValues<int64_t>())) {
    int64_t column = index % table.getType().getDimSize(1);
    if (column == 0)
      groups.emplace_back();
    if (id == -1 && !isPairs)
      continue;
    if (!c.require("", 0 <= id && id < mostRanks, name, " holds ", id,
                   ", but ranks count from 0, and the limit on their number is ", mostRanks) ||
        !c.require("", seen.insert({id, isPairs ? column : 0}).second, name, " holds ", id,
                   " twice"))
      return std::nullopt;
    groups.back().push_back(id);
  }
  llvm::erase_if(groups, std::mem_fn(&Dims::empty));
  return groups;
}

int64_t stated(ModuleOp module, StringRef name) {
  auto count = module->getAttrOfType<IntegerAttr>(name);
  return count ? count.getValue().getLimitedValue(mostRanks + 1) : 1;
}

} // namespace

std::optional<Grid> Grid::of(ModuleOp module) {
  Grid grid{stated(module, "mhlo.num_replicas"), stated(module, "mhlo.num_partitions")}, least;
  int64_t leastRanks = 1;
  bool isPartitioned = false;
  // JAX states 1 if it has a mesh, but no devices to go with it.
  auto settle = [&](Operation *op, int64_t &count, int64_t given) {
    count = count == 1 ? given : count;
    return Checker(op).require("", given == 1 || given == count, "it is for ", given,
                               " devices, but the rest of the model for ", count);
  };
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    isPartitioned |=
        isCollective(op) || cutsOrJoinsShards(op) ||
        isa<PartitionIdOp, ReplicaIdOp, sdy::ManualComputationOp, interpreter::RunParallelOp>(op);
    if (auto run = dyn_cast<interpreter::RunParallelOp>(op)) {
      Checker c(op);
      return success(run.check(c) && settle(op, grid.replicas, run.getPrograms().size()) &&
                     settle(op, grid.partitions, cast<ArrayAttr>(run.getPrograms()[0]).size()));
    }
    if (auto manual = dyn_cast<sdy::ManualComputationOp>(op)) {
      std::optional<int64_t> devices = sdy::deviceCount(manual);
      return success(devices && settle(op, grid.partitions, *devices));
    }
    // On one device a `shard_map` may say anything, such as `maximal`.
    if (cutsOrJoinsShards(op) &&
        (grid.partitions > 1 || op->getOperandTypes() != op->getResultTypes())) {
      std::optional<Tiling> tiling = Tiling::of(cast<CustomCallOp>(op));
      return success(tiling && (tiling->devices.empty() ||
                                settle(op, grid.partitions, tiling->devices.size())));
    }
    std::optional<ttir::Groups> groups = isCollective(op) ? listedGroups(op) : ttir::Groups();
    for (const Dims &group : groups.value_or(ttir::Groups())) {
      int64_t &count = idsOf(op) == Ids::Ranks        ? leastRanks
                       : idsOf(op) == Ids::Partitions ? least.partitions
                                                      : least.replicas;
      count = std::max(count, *llvm::max_element(group) + 1);
    }
    return success(groups.has_value());
  });
  if (walk.wasInterrupted())
    return std::nullopt;
  // On one host, one rank can do all that no `shard_map` divides.
  if (!isPartitioned && module->hasAttr(ttir::jaxDeviceAttr))
    return Grid();
  if (grid.ranks() == 1)
    grid = {least.replicas, std::max<int64_t>(least.partitions, leastRanks / least.replicas)};
  if (grid.ranks() < 1 || grid.ranks() > mostRanks) {
    emitError(module.getLoc(), "a model needs a rank, and the limit on their number is ")
        << mostRanks;
    return std::nullopt;
  }
  if (grid.partitions > 1 && failed(sdy::refuseAutomaticPartitioning(module, isPartitioned)))
    return std::nullopt;
  return grid;
}

std::optional<ttir::Groups> Grid::groupsOf(Operation *op) const {
  std::optional<ttir::Groups> listed = listedGroups(op);
  if (!listed)
    return std::nullopt;
  Ids ids = idsOf(op);
  int64_t count = ids == Ids::Ranks ? ranks() : ids == Ids::Partitions ? partitions : replicas;
  if (listed->empty() && !isa<CollectivePermuteOp>(op))
    listed->push_back(otherDims(count, {}));

  Checker c(op);
  ttir::Groups groups;
  int64_t covered = 0;
  for (const Dims &group : *listed) {
    covered += std::ssize(group);
    if (!c.inRange("", "each group", group, count))
      return std::nullopt;
    // The group is repeated along the side of the grid that it does not name.
    for (int64_t other : llvm::seq(ranks() / count)) {
      if (other == 0 || ids != Ids::ReplicasOfAllPartitions)
        groups.emplace_back();
      for (int64_t id : group)
        groups.back().push_back(ids == Ids::Ranks        ? id
                                : ids == Ids::Partitions ? other * partitions + id
                                                         : id * partitions + other);
    }
  }
  bool isCut = isa<AllGatherOp, ReduceScatterOp, AllToAllOp>(op);
  auto isLikeFirst = [&](const Dims &group) { return group.size() == groups[0].size(); };
  if (!c.require("", !isCut || llvm::all_of(groups, isLikeFirst),
                 "the groups must be of one size") ||
      ((isCut || isa<AllReduceOp>(op)) &&
       !c.equal("", "the size of replica_groups", covered, count)))
    return std::nullopt;
  return groups;
}

} // namespace tenon::stablehlo

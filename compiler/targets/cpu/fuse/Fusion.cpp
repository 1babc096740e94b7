#include "compiler/targets/cpu/fuse/Fusion.h"

#include "compiler/codegen/View.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace tenon::cpu {
namespace {

// Limits on the size of a kernel's code.
constexpr int maxDepth = 64;
constexpr int maxEpilogueCost = 64;
constexpr size_t maxNests = 24;
/// LLVM's register allocation is quadratic in a function's size.
constexpr int maxKernelCost = 2048;

/// Where in a nest an op would be computed.
struct Place {
  /// Null if the users are in several places, so that inlining would repeat the work.
  Operation *root;
  /// Ops with the same one are asked for the same index; null for the root's own.
  OpOperand *indexing = nullptr;
  /// Each element is needed several times.
  bool isReused = false;
  /// In a contraction's innermost loop, which has no time for anything but a load.
  bool isMultiplied = false;
  int depth = 0;
};

Place placeOfOperand(OpOperand &operand, Place place) {
  Operation *user = operand.getOwner();
  ++place.depth;
  int64_t size = sizeOf(operand.get());
  std::optional<View> view = viewOf(operand);
  if (view && view->size() == size && view->offset == 0 &&
      (size == 1 || (view->dims.size() == 1 && view->dims[0].stride == 1)))
    return place;
  place.indexing = &operand;
  if (view)
    place.isReused |= view->size() > size;
  else if (isa<ttir::DotGeneralOp>(user))
    place.isMultiplied = operand.getOperandNumber() == 0 || shapeOf(user->getResult(0))[1] > 1;
  else
    place.isReused |=
        isa<ttir::GatherSlicesOp, ttir::ScatterSlicesOp, ttir::SortOp, ttir::WinogradInputOp>(
            user) ||
        (isa<ttir::WinogradOutputOp>(user) && operand.getOperandNumber() > 0) ||
        (isa<ttir::ReduceOp>(user) && operand.getOperandNumber() >= user->getNumResults());
  return place;
}

/// Whether `tensor` can be computed from the registers in which a product's sums end up.
bool followsProduct(Value tensor, int depth = 0) {
  constexpr int furthest = 12;
  Operation *op = tensor.getDefiningOp();
  if (!op || depth == furthest || (depth > 0 && !op->hasOneUse()))
    return false;
  return isa<ttir::DotGeneralOp, ttir::WinogradOutputOp>(op) ||
         (isa<ElementwiseOp, ttir::ReshapeOp>(op) &&
          llvm::any_of(op->getOperands(), [&](Value input) {
            return sizeOf(input) == sizeOf(tensor) && followsProduct(input, depth + 1);
          }));
}

/// Visits users before their operands, and inlines each op that costs no more there than on its
/// own.
class Placement {
public:
  explicit Placement(Block &block) {
    for (Operation &op : llvm::reverse(block))
      if (roleOf(&op) != Role::Opaque && !op.use_empty())
        place(&op);
  }

  bool isRoot(Operation *op) const { return roots.contains(op); }
  bool isInlined(Operation *op) const {
    return isa<ttir::ConstantOp>(op) ? roleOf(op) == Role::View
                                     : places.contains(op) && !isRoot(op);
  }

private:
  void place(Operation *op) {
    std::optional<Place> common;
    bool needsBuffer = false;
    for (OpOperand &use : op->getUses()) {
      Operation *user = use.getOwner();
      bool isUpdated = use.getOperandNumber() < updatedBy(user).size();
      needsBuffer |= !places.contains(user) || aliases.contains(user) || isUpdated;
      if (!places.contains(user) || isUpdated)
        continue;
      Place place = placeOfOperand(use, places.at(user));
      if (common) {
        if (common->root != place.root || common->indexing != place.indexing)
          place.root = nullptr;
        place.depth = std::max(place.depth, common->depth);
      }
      common = place;
    }

    // These have a buffer for free: the file's, or that of their operand.
    if (needsBuffer && isa<ttir::ConstantOp, ttir::ReshapeOp>(op)) {
      aliases.insert(op);
      places[op] = common.value_or(Place{nullptr});
    } else if (!needsBuffer && canInline(op, *common)) {
      places[op] = *common;
    } else {
      roots.insert(op);
      places[op] = {op};
    }
    Operation *root = places[op].root;
    costs[root] += costOf(op);
    if (roleOf(op) == Role::Anchor || roleOf(op) == Role::Alone)
      anchored.insert(root);
  }

  bool canInline(Operation *op, const Place &place) {
    Role role = roleOf(op);
    if (isa<ttir::ConstantOp>(op))
      return true;
    if (role == Role::Alone || place.depth > maxDepth)
      return false;
    if (role == Role::View)
      return true;
    // A border costs less to test for than to copy.
    if (!place.root || place.isMultiplied || (place.isReused && !isa<ttir::PadOp>(op)))
      return false;
    // Where the product cannot follow it, an epilogue is better off staying with the product.
    if (role == Role::Computed)
      return !place.indexing || !followsProduct(op->getResult(0));
    return !place.indexing && !anchored.contains(place.root) &&
           (isa<ttir::ReductionOp>(op) || costs[place.root] <= maxEpilogueCost);
  }

  DenseMap<Operation *, Place> places;
  DenseMap<Operation *, int> costs;
  DenseSet<Operation *> roots, aliases, anchored;
};

/// The most parts that an op and its operand can be cut into, so that each part of the result reads
/// only its own of the operand. Any divisor will do as well.
int64_t partsKept(OpOperand &operand) {
  Operation *op = operand.getOwner();
  ArrayRef<int64_t> from = shapeOf(operand.get()), to = shapeOf(op->getResult(0));
  if (isa<ttir::DotGeneralOp>(op))
    return operand.getOperandNumber() == 0 ? to[0] * to[1] : to[0];
  if (isWinograd(op))
    return 1;
  if (isa<ttir::PadOp, ttir::ConcatOp>(op))
    return std::reduce(from.begin(), llvm::mismatch(from, to).first, int64_t{1}, std::multiplies());
  if (isa<ttir::GatherSlicesOp>(op))
    return operand.getOperandNumber() == 0 ? 1 : sizeOf(operand.get());
  // Every index lies inside the operand, so an outer step that spans it leaves the rest no room.
  View view = isa<ttir::ReductionOp>(op) ? ReductionViews(op).kept : *viewOf(operand);
  bool spans =
      !view.dims.empty() && view.dims[0].size * view.dims[0].stride == sizeOf(operand.get());
  return spans ? view.dims[0].size : 1;
}

class Grouping {
public:
  explicit Grouping(int64_t cacheBytes) : cacheBytes(cacheBytes) {}

  void add(Nest nest) {
    bool isAlone = roleOf(nest.root) == Role::Alone;
    if (isAlone || !join(nest)) {
      close();
      groups.emplace_back();
      mostParts = ownParts(nest);
    }
    cycles += nest.cycles;
    cost += nest.cost;
    bytes += bytesOf(nest.root->getResult(0));
    members.insert(nest.root->getResult(0));
    groups.back().nests.push_back(std::move(nest));
    if (isAlone)
      close();
  }

  void close() {
    members.clear();
    cycles = cost = bytes = 0;
  }

  std::vector<Group> groups;

private:
  static int64_t ownParts(const Nest &nest) {
    if (auto dot = dyn_cast_or_null<ttir::DotGeneralOp>(nest.anchor))
      return shapeOf(dot)[0] * (dot->hasAttr(packedAttr) ? 1 : shapeOf(dot)[1]);
    return isWinograd(nest.anchor) ? 1 : sizeOf(nest.root->getResult(0));
  }

  /// A part of a product is whole batches, or else enough rows of one to pay for copying all of its
  /// right side. That should be small, unless the alternative is a huge tensor.
  bool canCut(ttir::DotGeneralOp dot, int64_t parts) const {
    constexpr int64_t fewestRows = 28;
    int64_t batches = shapeOf(dot)[0];
    bool isCheap = batches * shapeOf(dot)[1] / parts >= fewestRows &&
                   bytesOf(dot.getRhs()) / batches <= cacheBytes / 4;
    return batches % parts == 0 || (parts % batches == 0 && (isCheap || isHuge()));
  }

  /// As the scores of attention over a long sequence are: far larger than what they come from.
  bool isHuge() const {
    constexpr int64_t hugeBytes = 32 << 20, hugeGrowth = 4;
    auto dot = dyn_cast_or_null<ttir::DotGeneralOp>(groups.back().nests.front().anchor);
    return dot && bytesOf(dot) > hugeBytes &&
           std::min(shapeOf(dot)[1], shapeOf(dot)[2]) > hugeGrowth * shapeOf(dot.getRhs())[1] &&
           !dot->hasAttr(packedAttr);
  }

  /// Into how many parts to cut the group with `nest`, of the divisors of `most`; 0 if none will
  /// do.
  int64_t chooseParts(const Nest &nest, int64_t most, int64_t total) const {
    SmallVector<ttir::DotGeneralOp> dots;
    for (const Nest &each : llvm::concat<const Nest>(groups.back().nests, ArrayRef(nest)))
      if (auto dot = dyn_cast_or_null<ttir::DotGeneralOp>(each.anchor))
        dots.push_back(dot);
    // Parts should be long enough to pay for their loops, and many enough to share out.
    constexpr int64_t partCycles = 1000, enoughParts = 8, amplePartsOfProducts = 12;
    std::set<int64_t> counts;
    for (int64_t divisor = 1; divisor * divisor <= most; ++divisor)
      for (int64_t count : {divisor, most / divisor})
        if (most % divisor == 0 && total / count >= partCycles &&
            count >= std::min(enoughParts, tasksFor(total)) &&
            llvm::all_of(dots, [&](ttir::DotGeneralOp dot) { return canCut(dot, count); }))
          counts.insert(count);
    // Products run best on many rows, so they take the fewest parts that fit.
    int64_t room = isHuge() ? 2 * cacheBytes : cacheBytes / 2;
    for (int64_t count : counts)
      if (bytes / count <= room &&
          (count == *counts.rbegin() || (!dots.empty() && count >= amplePartsOfProducts)))
        return count;
    return 0;
  }

  /// The most parts that the paths from the group to the nest's root allow; 0 if there are none.
  int64_t partsBetween(const Nest &nest) const {
    DenseMap<Value, int64_t> parts;
    for (Operation *op : nest.ops)
      for (OpOperand &operand : op->getOpOperands()) {
        Value input = operand.get();
        if (int64_t given = members.contains(input) ? sizeOf(input) : parts.lookup(input)) {
          int64_t &own = parts[op->getResult(0)];
          own = std::gcd(own, std::gcd(given, partsKept(operand)));
        }
      }
    return parts.lookup(nest.root->getResult(0));
  }

  bool join(const Nest &nest) {
    if (members.empty() || members.size() >= maxNests || cost + nest.cost > maxKernelCost)
      return false;
    int64_t between = partsBetween(nest), total = cycles + nest.cycles;
    int64_t most = std::gcd(std::gcd(mostParts, ownParts(nest)), between);
    int64_t parts = tasksFor(total) == 1 ? bytes <= cacheBytes / 2
                    : between            ? chooseParts(nest, most, total)
                                         : 0;
    if (parts == 0)
      return false;
    mostParts = most;
    groups.back().parts = parts;
    return true;
  }

  int64_t cacheBytes;
  // Of the last group, while it is open.
  DenseSet<Value> members;
  int64_t mostParts = 0, cycles = 0, cost = 0, bytes = 0;
};

} // namespace

std::vector<Group> fuse(Block &block, int64_t cacheBytes) {
  Placement placement(block);
  Grouping grouping(cacheBytes);
  for (Operation &op : block) {
    if (placement.isRoot(&op))
      grouping.add(Nest(&op, [&](Operation *other) { return placement.isInlined(other); }));
    else if (roleOf(&op) == Role::Opaque && (op.getNumOperands() || op.getNumRegions()))
      grouping.close();
  }
  return std::move(grouping.groups);
}

} // namespace tenon::cpu

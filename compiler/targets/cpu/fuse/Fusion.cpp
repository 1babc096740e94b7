#include "compiler/targets/cpu/fuse/Fusion.h"

#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/fuse/Cost.h"
#include "compiler/targets/cpu/fuse/Inlining.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace tenon::cpu {
namespace {

// The comments say what each number guards against. None is a measured optimum.

// LLVM's register allocation is quadratic in a function's size. Without a limit, a long chain of
// transcendentals took over a minute. The second limit is 64 of those in f32. The first is for
// nests such as matmuls, whose code the second does not count.
constexpr size_t maxNests = 24;
constexpr int maxInstructions = 2048;

/// Each part starts every loop of the kernel anew, and should be long enough to pay for that.
constexpr int64_t minPartCycles = 1000;
/// Nests with work for this many tasks must keep as many, or joining them would idle threads.
constexpr int64_t minParts = 8;
/// Matmuls run best on many rows, so a group with one stops at the first count that reaches this.
constexpr int64_t amplePartsForMatmuls = 12;
/// Each part of a matmul copies all of the right side. A register tile has up to 8 rows, so at
/// least four tiles then share that copy.
constexpr int64_t minRowsPerPart = 28;

/// A result of this size outgrows the caches of most CPUs, whatever their level.
constexpr int64_t hugeBytes = 32 << 20;
/// It is also far larger than its operands if both M and N are more than this many times K.
constexpr int64_t hugeGrowth = 4;

// In what follows, a limit on the number of parts is one that the number must divide. Two limits
// then combine by their greatest common divisor, and 0 is no limit.

/// The limit under which each part of an op's result reads only that part of `operand`. For the
/// sums of the rows of 64 x 1000 it is 64, and for the sums of its columns it is 1.
int64_t partLimitOf(OpOperand &operand) {
  Operation *op = operand.getOwner();
  bool isFirst = operand.getOperandNumber() == 0;
  ArrayRef<int64_t> result = shapeOf(op->getResult(0));
  if (isa<ttir::DotGeneralOp>(op)) {
    int64_t batches = result[0], rows = result[1];
    return isFirst ? batches * rows : batches;
  }
  if (isWinograd(op))
    return 1;
  if (isa<ttir::PadOp, ttir::ConcatOp>(op)) {
    ArrayRef<int64_t> input = shapeOf(operand.get());
    const int64_t *firstChanged = llvm::mismatch(input, result).first;
    return llvm::product_of(ArrayRef(input.begin(), firstChanged));
  }
  if (isa<ttir::GatherSlicesOp>(op))
    return isFirst ? 1 : sizeOf(operand.get());

  codegen::View view =
      isa<ttir::ReductionOp>(op) ? codegen::ReductionViews(op).kept : *codegen::viewOf(operand);
  if (view.dims.empty())
    return 1;
  // Every index lies inside the operand, so an outer step that spans it leaves the rest no room.
  codegen::View::Dim outer = view.dims.front();
  bool spansOperand = outer.size * outer.stride == sizeOf(operand.get());
  return spansOperand ? outer.size : 1;
}

/// The limit that a nest's emitter sets.
int64_t partLimitOf(const LoopNest &nest) {
  if (ttir::DotGeneralOp dot = nest.dot()) {
    // Each part of a batch would read all of its weights again.
    int64_t batches = shapeOf(dot)[0], rows = shapeOf(dot)[1];
    return dot->hasAttr(packedAttr) ? batches : batches * rows;
  }
  return isWinograd(nest.anchor) ? 1 : sizeOf(nest.result());
}

/// Ascending.
std::set<int64_t> divisorsOf(int64_t number) {
  std::set<int64_t> divisors;
  for (int64_t divisor = 1; divisor * divisor <= number; ++divisor)
    if (number % divisor == 0)
      divisors.insert({divisor, number / divisor});
  return divisors;
}

/// A group that may still take nests.
class OpenGroup {
public:
  OpenGroup(LoopNest first, int64_t cacheBytes)
      : cacheBytes(cacheBytes), partLimit(partLimitOf(first)) {
    append(std::move(first));
  }

  /// Adds `nest`, if that is legal and pays.
  bool tryAdd(const LoopNest &nest) {
    if (group.nests.size() >= maxNests || instructions + nest.instructions > maxInstructions)
      return false;
    int64_t limitOfReads = partLimitOfReads(nest);
    int64_t limit = std::gcd(std::gcd(partLimit, partLimitOf(nest)), limitOfReads);

    std::optional<int64_t> parts;
    if (taskCountFor(cycles + nest.cycles) == 1) {
      // So little work is one task, related or not, as all of a small model is.
      if (bytes <= room())
        parts = 1;
    } else if (limitOfReads != 0) {
      parts = chooseParts(nest, limit);
    }
    if (!parts)
      return false;
    partLimit = limit;
    group.parts = *parts;
    append(nest);
    return true;
  }

  FusionGroup group;

private:
  void append(LoopNest nest) {
    cycles += nest.cycles;
    instructions += nest.instructions;
    bytes += bytesOf(nest.result());
    results.insert(nest.result());
    group.nests.push_back(std::move(nest));
  }

  /// For one part of all results so far. The other half of the cache is for the inputs.
  int64_t room() const { return cacheBytes / 2; }

  /// The limit that the paths from the group's results to the nest's root set; 0 if there are none.
  int64_t partLimitOfReads(const LoopNest &nest) const {
    DenseMap<Value, int64_t> limits;
    for (Operation *op : nest.ops)
      for (OpOperand &operand : op->getOpOperands()) {
        Value input = operand.get();
        int64_t ofInput = results.contains(input) ? sizeOf(input) : limits.lookup(input);
        if (ofInput == 0)
          continue;
        int64_t &ofResult = limits[op->getResult(0)];
        ofResult = std::gcd(ofResult, std::gcd(ofInput, partLimitOf(operand)));
      }
    return limits.lookup(nest.result());
  }

  /// Whether the group starts as attention over a long sequence does, with scores that are far
  /// larger than what they come from. Never holding all of them is then worth slower matmuls.
  bool startsWithHugeResult() const {
    ttir::DotGeneralOp dot = group.nests.front().dot();
    if (!dot || dot->hasAttr(packedAttr))
      return false;
    int64_t m = shapeOf(dot)[1], n = shapeOf(dot)[2], k = shapeOf(dot.getRhs())[1];
    return bytesOf(dot) > hugeBytes && std::min(m, n) > hugeGrowth * k;
  }

  /// A part of a matmul is whole batches, or else enough rows of one to pay for copying all of its
  /// right side.
  bool canCut(ttir::DotGeneralOp dot, int64_t parts) const {
    int64_t batches = shapeOf(dot)[0];
    if (batches % parts == 0)
      return true;
    if (parts % batches != 0)
      return false;
    int64_t rowsPerPart = batches * shapeOf(dot)[1] / parts;
    bool isRhsSmall = bytesOf(dot.getRhs()) / batches <= cacheBytes / 4;
    return (rowsPerPart >= minRowsPerPart && isRhsSmall) || startsWithHugeResult();
  }

  /// Into how many parts to cut the group with `nest`; empty if no divisor of `limit` will do.
  std::optional<int64_t> chooseParts(const LoopNest &nest, int64_t limit) const {
    SmallVector<ttir::DotGeneralOp> dots;
    for (const LoopNest &member : llvm::concat<const LoopNest>(group.nests, ArrayRef(nest)))
      if (member.dot())
        dots.push_back(member.dot());
    int64_t totalCycles = cycles + nest.cycles;
    int64_t fewestParts = std::min(minParts, taskCountFor(totalCycles));
    int64_t partBytes = startsWithHugeResult() ? 2 * cacheBytes : room();

    // The most parts that will do, but for matmuls no more than are ample.
    std::optional<int64_t> chosen;
    for (int64_t parts : divisorsOf(limit)) {
      bool sharesWell = parts >= fewestParts && totalCycles / parts >= minPartCycles;
      bool fits = bytes / parts <= partBytes;
      bool suitsDots = llvm::all_of(dots, [&](auto dot) { return canCut(dot, parts); });
      if (!sharesWell || !fits || !suitsDots)
        continue;
      chosen = parts;
      if (!dots.empty() && parts >= amplePartsForMatmuls)
        break;
    }
    return chosen;
  }

  int64_t cacheBytes;
  int64_t partLimit;
  DenseSet<Value> results;
  // Sums over the nests.
  int64_t cycles = 0, instructions = 0, bytes = 0;
};

} // namespace

std::vector<FusionGroup> fuse(Block &block, int64_t cacheBytes) {
  std::vector<FusionGroup> groups;
  std::optional<OpenGroup> open;
  auto close = [&] {
    if (open)
      groups.push_back(std::move(open->group));
    open.reset();
  };

  Inlining inlining(block);
  for (Operation &op : block) {
    FusionKind kind = fusionKindOf(&op);
    // It may read what the group gives, and so must run between two kernels.
    if (kind == FusionKind::Opaque && (op.getNumOperands() > 0 || op.getNumRegions() > 0))
      close();
    if (!inlining.isRoot(&op))
      continue;

    LoopNest nest(&op, [&](Operation *other) { return inlining.isInlined(other); });
    if (kind == FusionKind::Standalone) {
      close();
      groups.push_back({.nests = {std::move(nest)}});
      continue;
    }
    bool hasJoined = open && open->tryAdd(nest);
    if (!hasJoined) {
      close();
      open.emplace(std::move(nest), cacheBytes);
    }
  }
  close();
  return groups;
}

} // namespace tenon::cpu

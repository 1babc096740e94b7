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

/// The same where the last part takes what is left. Each height of a tile divides it.
constexpr int64_t unevenRowsUnit = 24, minUnevenRows = 2 * unevenRowsUnit;

/// Weights of up to this share of the cache stay there while the parts pass through.
constexpr int64_t weightsPerCache = 8;

/// A result of this size outgrows the caches of most CPUs, whatever their level.
constexpr int64_t hugeBytes = 32 << 20;
/// It is also far larger than its operands if both M and N are more than this many times K.
constexpr int64_t hugeGrowth = 4;

// In what follows, a limit on the number of parts is one that the number must divide. Two limits
// then combine by their greatest common divisor, and 0 is no limit.

/// The limit under which each part of an op's result reads only that part of `operand`. For the
/// sums of the rows of 64 x 1000 it is 64, and for the sums of its columns it is 1.
Size partLimitOf(OpOperand &operand) {
  Operation *op = operand.getOwner();
  bool isFirst = operand.getOperandNumber() == 0;
  Shape result = shapeOf(op->getResult(0));
  if (isa<ttir::DotGeneralOp>(op)) {
    Size batches = result[0], rows = result[1];
    return isFirst ? batches * rows : batches;
  }
  if (isWinograd(op) || isa<ttir::QuantizedMatmulOp, ttir::UnpackWeightsOp>(op))
    return 1;
  if (isa<ttir::PadOp, ttir::ConcatOp>(op)) {
    Shape input = shapeOf(operand.get());
    size_t unchanged = llvm::mismatch(input, result).first - input.begin();
    return input.take_front(unchanged).product();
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
Size partLimitOf(const LoopNest &nest, int64_t cacheBytes) {
  if (ttir::DotGeneralOp dot = nest.dot()) {
    // Each part of a batch reads all of its weights again, which must then stay in the cache.
    Size batches = shapeOf(dot)[0], rows = shapeOf(dot)[1];
    bool mayCut = rows.isStatic() && surely(bytesOf(dot.getRhs()) <= cacheBytes / weightsPerCache);
    return dot->hasAttr(packedAttr) && !mayCut ? batches : batches * rows;
  }
  if (isWinograd(nest.anchor) || isa_and_present<ttir::QuantizedMatmulOp>(nest.anchor))
    return 1;
  // A part that began inside an image would find each window by dividing by its symbolic sides.
  Shape shape = shapeOf(nest.result());
  bool hasWindows = llvm::any_of(nest.ops, llvm::IsaPred<ttir::WindowsOp>);
  if (hasWindows && !shape.empty() && !shape.drop_front().isStatic())
    return shape.front();
  return shape.product();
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
      : cacheBytes(cacheBytes), partLimit(partLimitOf(first, cacheBytes)) {
    append(std::move(first));
  }

  /// Adds `nest`, if that is legal and pays.
  bool tryAdd(const LoopNest &nest) {
    if (group.nests.size() >= maxNests || instructions + nest.instructions > maxInstructions)
      return false;
    Size limitOfReads = partLimitOfReads(nest);
    Size limit = commonFactor(commonFactor(partLimit, partLimitOf(nest, cacheBytes)), limitOfReads);
    std::optional<Parts> parts;
    if (taskCountFor(cycles + nest.cycles) == 1) {
      // So little work is one task, related or not, as all of a small model is.
      if (surely(bytes <= room()))
        parts = Parts();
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
  Size partLimitOfReads(const LoopNest &nest) const {
    DenseMap<Value, Size> limits;
    for (Operation *op : nest.ops)
      for (OpOperand &operand : op->getOpOperands()) {
        Value input = operand.get();
        Size ofInput = results.contains(input) ? sizeOf(input) : limits.lookup(input);
        if (ofInput == 0)
          continue;
        Size &ofResult = limits[op->getResult(0)];
        ofResult = commonFactor(ofResult, commonFactor(ofInput, partLimitOf(operand)));
      }
    return limits.lookup(nest.result());
  }

  /// Whether the group starts as attention over a long sequence does, with scores that are far
  /// larger than what they come from. Never holding all of them is then worth slower matmuls.
  bool startsWithHugeResult() const {
    ttir::DotGeneralOp dot = group.nests.front().dot();
    if (!dot || dot->hasAttr(packedAttr))
      return false;
    int64_t m = shapeOf(dot)[1].typical(), n = shapeOf(dot)[2].typical();
    int64_t k = shapeOf(dot.getRhs())[1].typical();
    return bytesOf(dot).typical() > hugeBytes && std::min(m, n) > hugeGrowth * k;
  }

  /// Whether parts may each copy all of one batch's right side.
  bool mayCopyRhs(ttir::DotGeneralOp dot) const {
    Size rhsBytes = bytesOf(dot.getRhs()) / shapeOf(dot)[0];
    return rhsBytes.typical() <= cacheBytes / 4 || startsWithHugeResult();
  }

  /// A part of a matmul is whole batches, or else enough rows of one to pay for copying all of its
  /// right side.
  bool canCut(ttir::DotGeneralOp dot, int64_t parts) const {
    Size batches = shapeOf(dot)[0];
    if (divides(parts, batches))
      return true;
    Size rowsPerPart = batches * shapeOf(dot)[1] / parts;
    return divides(batches, parts) && rowsPerPart.typical() >= minRowsPerPart && mayCopyRhs(dot);
  }

  /// What the group would be with one more nest.
  struct Candidate {
    /// Whether this many parts would occupy the threads, and each be worth starting.
    bool sharesWell(int64_t parts) const {
      int64_t fewestParts = std::min(minParts, taskCountFor(cycles).staticValue());
      return parts >= fewestParts && cycles / parts >= minPartCycles;
    }

    SmallVector<ttir::DotGeneralOp> dots;
    Size limit;
    /// At typical sizes.
    int64_t cycles;
  };

  /// How to cut the group with `nest`; empty if no way will do.
  std::optional<Parts> chooseParts(const LoopNest &nest, Size limit) const {
    Candidate candidate{.dots = {}, .limit = limit, .cycles = (cycles + nest.cycles).typical()};
    for (const LoopNest &member : llvm::concat<const LoopNest>(group.nests, ArrayRef(nest)))
      if (member.dot())
        candidate.dots.push_back(member.dot());

    if (limit.isStatic())
      if (std::optional<Parts> equal = cutByDivisor(candidate))
        return equal;
    auto staysWhole = [&](auto dot) { return divides(limit, shapeOf(dot)[0]); };
    if (!llvm::all_of(candidate.dots, staysWhole))
      return cutRowsOfMatmuls(candidate);
    return limit.isStatic() ? std::nullopt : cutSymbolicLimit(candidate);
  }

  int64_t partBytes() const { return startsWithHugeResult() ? 2 * cacheBytes : room(); }

  /// The most equal parts that will do, but for matmuls no more than are ample.
  std::optional<Parts> cutByDivisor(const Candidate &candidate) const {
    std::optional<Parts> chosen;
    for (int64_t parts : divisorsOf(candidate.limit.staticValue())) {
      bool fits = bytes.typical() / parts <= partBytes();
      bool suitsDots = llvm::all_of(candidate.dots, [&](auto dot) { return canCut(dot, parts); });
      if (!candidate.sharesWell(parts) || !fits || !suitsDots)
        continue;
      chosen = Parts{.sections = parts};
      if (!candidate.dots.empty() && parts >= amplePartsForMatmuls)
        break;
    }
    return chosen;
  }

  /// A symbolic limit has no divisors to choose from. A part has as few rows as are worth starting.
  std::optional<Parts> cutSymbolicLimit(const Candidate &candidate) const {
    int64_t rows = std::max<int64_t>(candidate.limit.typical(), 1);
    int64_t rowCycles = std::max<int64_t>(candidate.cycles / rows, 1);
    int64_t rowsPerPart = llvm::divideCeil(minPartCycles, rowCycles);
    int64_t parts = std::max<int64_t>(rows / rowsPerPart, 1);
    // Work that is typically too little to share may still be much in another call.
    bool isTiny = taskCountFor(candidate.cycles) == 1;
    if (!(isTiny || candidate.sharesWell(parts)) || bytes.typical() / parts > room())
      return std::nullopt;
    if (rowsPerPart == 1)
      return Parts{.sections = candidate.limit};
    return Parts{.rows = candidate.limit, .rowsPerPart = rowsPerPart};
  }

  /// As many rows of one batch as fit the cache, whatever their number is divisible by. This tiles
  /// attention over any length.
  std::optional<Parts> cutRowsOfMatmuls(const Candidate &candidate) const {
    ttir::DotGeneralOp first = candidate.dots.front();
    Size batches = shapeOf(first)[0];
    std::optional<Size> rows = exactQuotient(candidate.limit, batches);
    auto suits = [&](ttir::DotGeneralOp dot) {
      return shapeOf(dot)[0] == batches && mayCopyRhs(dot);
    };
    if (!rows || !llvm::all_of(candidate.dots, suits))
      return std::nullopt;

    Size rowsThatFit = partBytes() / max(bytes / candidate.limit, 1);
    Size rowsPerPart = max(rowsThatFit / unevenRowsUnit * unevenRowsUnit, minUnevenRows);
    Parts parts{.sections = batches, .rows = *rows, .rowsPerPart = rowsPerPart};
    if (surely(*rows <= rowsPerPart))
      return std::nullopt;
    bool sharesWell = candidate.sharesWell(std::max<int64_t>(parts.count().typical(), 1));
    // Scores grow with the square of a symbolic length, so they are never all held.
    bool mayBeHuge = !rows->isStatic() && !shapeOf(first)[2].isStatic();
    return sharesWell || mayBeHuge ? std::optional(parts) : std::nullopt;
  }

  int64_t cacheBytes;
  Size partLimit;
  DenseSet<Value> results;
  // Sums over the nests.
  Size cycles = 0, bytes = 0;
  int64_t instructions = 0;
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

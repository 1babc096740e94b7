#include "compiler/targets/cpu/fuse/Inlining.h"

#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/fuse/Cost.h"

#include "compiler/targets/cpu/Attributes.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The longest chain of inlined ops. The emitters recurse once for each link, so this bounds their
/// stack, and the size of a nest.
constexpr int maxDepth = 64;
/// The most instructions in the epilogue of a matmul or a Winograd transform. It is written out for
/// each vector of a tile, of which there may be dozens. This leaves room for one transcendental in
/// f32, which counts 32, and the arithmetic around it, as in a GELU.
constexpr int maxEpilogueInstructions = 64;
/// How many ops back to look for a matmul. This bounds the search, and has room for a bias, an
/// activation and a residual.
constexpr int maxEpilogueLength = 12;

/// Where in a nest an op would be computed.
struct Site {
  /// Null if the users are at several sites, so that inlining would repeat the work.
  Operation *root = nullptr;
  /// The last operand on the way from the root that changes the index; null if none does. Ops with
  /// the same one are asked for the same elements at the same time.
  OpOperand *reindexedBy = nullptr;
  /// Each element is needed several times.
  bool isReused = false;
  /// In a matmul's innermost loop, which has no time for anything but a load.
  bool isInMatmulLoop = false;
  /// The number of ops between it and the root.
  int depth = 0;
};

/// Whether position `i` of the result reads position `i` of an operand of this size.
bool isIdentity(const codegen::View &view, Size size) {
  if (view.size() != size || view.offset != 0)
    return false;
  return size == 1 || (view.dims.size() == 1 && view.dims[0].stride == 1);
}

/// For an op that has no `View` of its operand, and is no matmul.
bool mayReadRepeatedly(OpOperand &operand) {
  Operation *user = operand.getOwner();
  unsigned number = operand.getOperandNumber();
  if (isa<ttir::WinogradOutputOp>(user))
    return number > 0; // All but the products.
  if (isa<ttir::ReduceOp>(user))
    return number >= user->getNumResults(); // The initial values.
  if (isa<ttir::AttendOp>(user))
    return number > 0; // All but the queries.
  return isa<ttir::GatherSlicesOp, ttir::ScatterSlicesOp, ttir::SortOp, ttir::WinogradInputOp,
             ttir::QuantizedMatmulOp, ttir::UnpackWeightsOp>(user);
}

Site siteOfOperand(OpOperand &operand, const Site &ofUser) {
  Site site = ofUser;
  ++site.depth;
  Size size = sizeOf(operand.get());
  std::optional<codegen::View> view = codegen::viewOf(operand);
  if (view && isIdentity(*view, size))
    return site;

  site.reindexedBy = &operand;
  if (view) {
    site.isReused |= view->size().typical() > size.typical();
  } else if (auto dot = dyn_cast<ttir::DotGeneralOp>(operand.getOwner())) {
    // With one row on the left, each element of the right side is read once.
    bool isLhs = operand.getOperandNumber() == 0;
    site.isInMatmulLoop = isLhs || shapeOf(dot)[1] != 1;
  } else {
    site.isReused |= mayReadRepeatedly(operand);
  }
  return site;
}

/// The site of an op that is used at both.
Site merge(const Site &earlier, Site site) {
  if (earlier.root != site.root || earlier.reindexedBy != site.reindexedBy)
    site.root = nullptr;
  site.depth = std::max(site.depth, earlier.depth);
  return site;
}

/// Whether `tensor` can be computed from the registers in which a product's sums end up.
bool isEpilogue(Value tensor, int length = 0) {
  Operation *op = tensor.getDefiningOp();
  if (!op || length == maxEpilogueLength)
    return false;
  if (length > 0 && !op->hasOneUse())
    return false;
  if (isa<ttir::DotGeneralOp, ttir::QuantizedMatmulOp, ttir::WinogradOutputOp>(op))
    return true;
  if (!isa<ElementwiseOp, ttir::ReshapeOp>(op))
    return false;
  return llvm::any_of(op->getOperands(), [&](Value input) {
    return sizeOf(input) == sizeOf(tensor) && isEpilogue(input, length + 1);
  });
}

/// Whether `op` is a permute that leaves short runs, as joining the heads of attention does, and is
/// the left side of a product with weights. Every panel of those would walk the runs again.
bool isWorthCopying(Operation *op) {
  constexpr int64_t shortRun = 128, manyColumns = 256, manyRows = 16;
  Operation *user = op;
  do {
    if (!user->hasOneUse())
      return false;
    user = *user->user_begin();
  } while (isa<ttir::ReshapeOp>(user));
  auto dot = dyn_cast<ttir::DotGeneralOp>(user);
  if (!isa<ttir::PermuteOp>(op) || !dot || !dot->hasAttr(packedAttr) ||
      op->hasAttr(ttir::keepAttr) ||
      skipViews(op->getOperand(0)) != skipReshapes(op->getOperand(0)))
    return false;
  codegen::View view = *codegen::viewOf(op->getOpOperand(0));
  return view.dims.size() > 1 && view.dims.back().stride == 1 &&
         surely(view.dims.back().size <= shortRun) && shapeOf(dot)[1].typical() >= manyRows &&
         shapeOf(dot)[2].typical() >= manyColumns;
}

class Chooser {
public:
  /// Whether `op` is a root. Its users must have been visited.
  bool visit(Operation *op) {
    std::optional<Site> site = siteOfUses(op);
    bool needsBuffer =
        llvm::any_of(op->getUses(), [&](OpOperand &use) { return needsBufferAt(use); });
    // These have a buffer for free: the file's, or that of their operand.
    bool isAlias = needsBuffer && isa<ttir::ConstantOp, ttir::ReshapeOp>(op);
    bool isRoot = !isAlias && (needsBuffer || !canInline(op, *site));
    if (isAlias)
      aliases.insert(op);
    if (isRoot)
      site = Site{.root = op};
    sites[op] = site.value_or(Site());

    Operation *root = sites[op].root;
    instructions[root] += instructionsOf(op);
    if (decidesLoops(op))
      anchored.insert(root);
    return isRoot;
  }

private:
  /// Whether the user is in a nest, and asks for the elements.
  bool readsElements(OpOperand &use) const {
    Operation *user = use.getOwner();
    bool isUpdatedInPlace = use.getOperandNumber() < inPlaceOperands(user).size();
    return sites.contains(user) && !isUpdatedInPlace;
  }

  bool needsBufferAt(OpOperand &use) const {
    return !readsElements(use) || aliases.contains(use.getOwner());
  }

  /// Empty if no nest asks for its elements.
  std::optional<Site> siteOfUses(Operation *op) const {
    std::optional<Site> common;
    for (OpOperand &use : op->getUses()) {
      if (!readsElements(use))
        continue;
      Site site = siteOfOperand(use, sites.at(use.getOwner()));
      common = common ? merge(*common, site) : site;
    }
    return common;
  }

  bool canInline(Operation *op, const Site &site) const {
    FusionKind kind = fusionKindOf(op);
    if (isa<ttir::ConstantOp>(op))
      return true;
    if (kind == FusionKind::Standalone || site.depth > maxDepth)
      return false;
    if (kind == FusionKind::View)
      return !(site.isInMatmulLoop && isWorthCopying(op));
    if (!site.root || site.isInMatmulLoop)
      return false;
    // A border costs less to test for than to copy.
    if (site.isReused && !isa<ttir::PadOp>(op))
      return false;
    // Where the product cannot follow it, an epilogue is better off staying with the product.
    if (kind == FusionKind::Pointwise)
      return !site.reindexedBy || !isEpilogue(op->getResult(0));

    // An anchor gives its elements in its own order, which must then be the root's.
    if (site.reindexedBy || anchored.contains(site.root))
      return false;
    return isa<ttir::ReductionOp>(op) || instructions.lookup(site.root) <= maxEpilogueInstructions;
  }

  DenseMap<Operation *, Site> sites;
  /// Ops whose result something outside the nests needs, and that are not stored for it.
  DenseSet<Operation *> aliases;
  // By a nest's root, so far.
  DenseMap<Operation *, int> instructions;
  DenseSet<Operation *> anchored;
};

} // namespace

Inlining::Inlining(Block &block) {
  Chooser chooser;
  for (Operation &op : llvm::reverse(block)) {
    if (fusionKindOf(&op) == FusionKind::Opaque || op.use_empty())
      continue;
    bool isRoot = chooser.visit(&op);
    (isRoot ? roots : inlined).insert(&op);
  }
}

bool Inlining::isInlined(Operation *op) const {
  // A constant of one value is also inlined into the blocks inside its own.
  if (isa<ttir::ConstantOp>(op))
    return fusionKindOf(op) == FusionKind::View;
  return inlined.contains(op);
}

} // namespace tenon::cpu

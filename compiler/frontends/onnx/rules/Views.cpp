// Ops that give the same elements in another shape or order, or several times.
#include "compiler/frontends/onnx/rules/Common.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

Results identity(const Node &node) { return node.input(0); }

Results reshape(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0);
  Shape shape = b.sizesIn(node.input(1).expectRank(1));
  bool copiesZeros = !node.flag("allowzero");
  for (auto [dim, size] : llvm::enumerate(shape)) {
    if (!copiesZeros || std::cmp_greater_equal(dim, x.rank()))
      continue;
    if (size == 0)
      size = x.size(dim);
    else if (!size.isStatic() && !isComputed(size) && size != x.size(dim))
      b.assume(size >= 1);
  }
  need(llvm::count(shape, -1) <= 1, "at most one -1 in the shape ", shape);
  need(!llvm::is_contained(shape, -1) || shape.product() != 0, "no -1 beside a 0 in ", shape);
  for (Size size : shape)
    need(size == -1 || demand(size >= 0), "the impossible shape ", shape);
  shape = fillInSize(shape, sizeOf(x));
  Size count = shape.product();
  // No later compile knows a computed size, so it is checked even where it cannot be solved for.
  if (count != sizeOf(x) && isComputed(count - sizeOf(x)))
    x = withSize(x.flatten(), 0, count);
  return x.reshape(shape);
}

Results flatten(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  axis = axis == x.rank() ? axis : x.axis(axis);
  return x.reshape({x.shape().take_front(axis).product(), x.shape().drop_front(axis).product()});
}

Results squeeze(const Node &node) {
  Converter &b = node.b;
  Tensor x = node.input(0);
  Dims axes = axesOf(x.rank(), node.intsOrInput("axes", 1));
  if (axes.empty()) {
    for (auto [dim, size] : llvm::enumerate(x.shape())) {
      if (size == 1)
        axes.push_back(dim);
      // The rank cannot depend on the call, and a batch of one is common.
      need(size.isStatic() || isComputed(size), "axes, or a fixed shape");
      if (!size.isStatic())
        b.check(notEqual(b.number(size), 1),
                "has no axes and a size of 1 that depends on values, so that its rank would too");
    }
  }
  for (int64_t dim : axes) {
    // A constraint would also hold where the node is in a branch that is not taken.
    if (Size size = x.size(dim); isComputed(size)) {
      b.check(equal(b.number(size), 1), "needs a size of 1, not {0}", {b.number(size)});
      x = padDim(x, dim, 0, 1 - size);
    }
    need(demandEqual(x.size(dim), 1), "a size of 1 along the axis ", dim, " of ", x.shape());
  }
  return x.reshape(pick(x.shape(), otherDims(x.rank(), axes)));
}

Results unsqueeze(const Node &node) {
  Tensor x = node.input(0);
  Dims axes = node.intsOrInput("axes", 1);
  axes = axesOf(x.rank() + std::ssize(axes), axes);
  llvm::sort(axes);
  Shape shape = x.shape();
  for (int64_t dim : axes)
    shape.insert(shape.begin() + dim, 1);
  return x.reshape(shape);
}

Results transpose(const Node &node) {
  Tensor x = node.input(0);
  Dims order = axesOf(x.rank(), node.ints("perm"));
  return x.permute(order.empty() ? llvm::to_vector(llvm::reverse(dimsFrom(x, 0))) : order);
}

Results concat(const Node &node) {
  Tensors parts = node.inputs();
  // Exporters begin a cache with a vector without elements, as PyTorch lets them.
  auto isPlaceholder = [](Tensor x) { return x.shape() == Shape{0}; };
  if (!llvm::all_of(parts, isPlaceholder))
    llvm::erase_if(parts, isPlaceholder);
  return concatenate(parts, node.integer("axis"));
}

Results expand(const Node &node) {
  Tensor x = node.input(0);
  Shape wanted = node.b.sizesIn(node.input(1).expectRank(1));
  int64_t rank = std::max(x.rank(), std::ssize(wanted));
  wanted = withRank(wanted, rank);
  for (auto [size, own] : llvm::zip(wanted, withRank(x.shape(), rank)))
    if (size == 1)
      size = own;
  return x.broadcastTo(wanted);
}

Results tile(const Node &node) {
  Tensor x = node.input(0);
  Shape counts = node.b.sizesIn(node.input(1));
  need(std::ssize(counts) == x.rank(), "a count for each of ", x.rank(), " dimensions");
  for (auto [dim, count] : llvm::enumerate(counts))
    x = x.tile(dim, count);
  return x;
}

/// Whether a block's rows and columns come before the channel, in the depth.
bool hasBlockFirst(const Node &node) { return node.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Results depthToSpace(const Node &node) {
  Tensor x = node.input(0).expectRank(4);
  int64_t block = node.positive("blocksize");
  Size channels = x.size(1) / (block * block);
  // [N, channels, rows of a block, columns of a block, H, W]
  x = hasBlockFirst(node) ? x.unflatten(1, {block, block, channels}).moveDim(3, 1)
                          : x.unflatten(1, {channels, block, block});
  return x.permute({0, 1, 4, 2, 5, 3}).flatten(4, 5).flatten(2, 3);
}

Results spaceToDepth(const Node &node) {
  Tensor x = node.input(0).expectRank(4);
  int64_t block = node.positive("blocksize");
  x = x.unflatten(3, {x.size(3) / block, block}).unflatten(2, {x.size(2) / block, block});
  x = x.permute({0, 1, 3, 5, 2, 4});
  return (hasBlockFirst(node) ? x.moveDim(1, 3) : x).flatten(1, 3);
}

} // namespace

Rules viewRules() {
  return {
      {"Identity", identity},
      {"Reshape", reshape},
      {"Flatten", flatten},
      {"Squeeze", squeeze},
      {"Unsqueeze", unsqueeze},
      {"Transpose", transpose},
      {"Concat", concat},
      {"Expand", expand},
      {"Tile", tile},
      {"DepthToSpace", depthToSpace},
      {"SpaceToDepth", spaceToDepth},
  };
}

} // namespace tenon::onnx

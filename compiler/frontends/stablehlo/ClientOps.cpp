#include "compiler/frontends/stablehlo/ClientOps.h"

using namespace mlir;
using namespace tenon::stablehlo;

namespace tenon::chlo {
namespace {

Shape without(const Shape &shape, int64_t dim) { return pick(shape, otherDims(shape.size(), dim)); }

Shape with(const Shape &shape, int64_t dim, Size size) {
  return join({shape.take_front(dim), size, shape.drop_front(dim)});
}

/// Where each of `dims` stands in `order`.
Dims positions(Ints dims, Ints order) {
  return llvm::map_to_vector(
      dims, [&](int64_t dim) -> int64_t { return llvm::find(order, dim) - order.begin(); });
}

/// The dimensions of lhs that `group_sizes` may vary along, and then the ragged one.
Dims groupedDims(RaggedDotOp op) {
  RaggedDotDimsAttr dims = op.getRaggedDotDimensionNumbers();
  Ints batch = dims.getLhsBatchingDimensions(), contract = dims.getLhsContractingDimensions();
  int64_t ragged = dims.getLhsRaggedDimensions().front();
  Dims order = llvm::is_contained(contract, ragged)
                   ? join({batch, contract})
                   : join({batch, otherDims(rankOf(op.getLhs()), join({batch, contract}))});
  order.truncate(positions(ragged, order).front() + 1);
  return order;
}

Size scanLength(ScanOp op) {
  return op.getInputs().empty() ? Size(int64_t(op.getScanDimSize().value_or(-1)))
                                : shapeOf(op.getInputs().front())[op.getDimension()];
}

} // namespace

bool ConstantOp::check(Checker &) { return true; }

Lowered ConstantOp::lower(Lowering &b) {
  return b.lowerAs("stablehlo.constant", {}, getType(), {{"value", getValue()}});
}

bool ConstantLikeOp::check(Checker &c) {
  return c.require("", isa<IntegerAttr, FloatAttr>(getValue()),
                   "the value must be an integer or a float") &&
         c.shape("", "the result", getResult(), shapeOf(getOperand())) &&
         c.element("", "the result", getResult(), getValue().getType());
}

Lowered ConstantLikeOp::lower(Lowering &b) {
  return b.broadcast(b.scalar(getValue().getType(), scalarBits(getValue())), shapeOf(getOperand()));
}

bool TopKOp::check(Checker &c) {
  Shape shape = shapeOf(getOperand());
  return c.atLeast("", "the operand's rank", std::ssize(shape), 1) &&
         c.within("", "k", getK(), shape.back()) &&
         c.shape("", "each result", getResults(), join({shape.drop_back(), getK()})) &&
         c.element("", "values", getValues(), elementOf(getOperand())) &&
         c.element("", "indices", getIndices(), IntegerType::get(getContext(), 32));
}

Lowered TopKOp::lower(Lowering &b) {
  int64_t last = rankOf(getOperand()) - 1;
  auto order =
      isa<FloatType>(elementOf(getOperand())) ? ComparisonType::TOTALORDER : ComparisonType::NOTYPE;
  Value indices = b.iota(shapeOf(getOperand()), last, b.builder.getI32Type());
  Values sorted = b.sortWith({getOperand(), indices}, last, [&](ValueRange pairs) {
    return b.lowerAs("stablehlo.compare", pairs.take_front(2),
                     tensorType({}, b.builder.getI1Type()),
                     {{"comparison_direction",
                       ComparisonDirectionAttr::get(getContext(), ComparisonDirection::GT)},
                      {"compare_type", ComparisonTypeAttr::get(getContext(), order)}});
  });
  return llvm::map_to_vector(sorted,
                             [&](Value all) -> Value { return b.sliceDim(all, last, 0, getK()); });
}

/// The dot_general of each group checks the rest.
bool RaggedDotOp::check(Checker &c) {
  RaggedDotDimsAttr dims = getRaggedDotDimensionNumbers();
  Ints ragged = dims.getLhsRaggedDimensions(), group = dims.getRhsGroupDimensions();
  Shape lhs = shapeOf(getLhs()), rhs = shapeOf(getRhs()), sizes = shapeOf(getGroupSizes());
  Dims lhsBound = join({dims.getLhsBatchingDimensions(), dims.getLhsContractingDimensions()});
  Dims rhsBound = join({dims.getRhsBatchingDimensions(), dims.getRhsContractingDimensions()});
  Dims lhsDims = join({lhsBound, ragged}), rhsDims = join({rhsBound, group});
  return c.count("", "lhs_ragged_dimensions", ragged, 1) &&
         c.count("", "rhs_group_dimensions", group,
                 llvm::is_contained(lhsBound, ragged[0]) ? 0 : 1) &&
         c.inRange("", "the list of lhs dimensions", lhsDims, lhs.size()) &&
         c.inRange("", "the list of rhs dimensions", rhsDims, rhs.size()) &&
         c.unique("", "the list of lhs dimensions", lhsBound) &&
         c.unique("", "the list of rhs dimensions", rhsDims) &&
         c.equal("", "the batch and contracted shape of rhs", pick(rhs, rhsBound),
                 pick(lhs, lhsBound)) &&
         c.atLeast("", "the rank of group_sizes", std::ssize(sizes), 1) &&
         c.atLeast("", "the number of groups", sizes.back(), 1) &&
         (sizes.size() == 1 || c.equal("", "the leading shape of group_sizes", sizes.drop_back(),
                                       pick(lhs, Ints(groupedDims(*this)).drop_back()))) &&
         (group.empty() || c.equal("", "the number of groups in rhs", rhs[group[0]], sizes.back()));
}

Lowered RaggedDotOp::lower(Lowering &b) {
  RaggedDotDimsAttr dims = getRaggedDotDimensionNumbers();
  Ints lhsBatch = dims.getLhsBatchingDimensions(), lhsContract = dims.getLhsContractingDimensions();
  Dims rhsBatch(dims.getRhsBatchingDimensions()), rhsContract(dims.getRhsContractingDimensions());
  int64_t ragged = dims.getLhsRaggedDimensions().front();
  Ints groupDim = dims.getRhsGroupDimensions();
  // Each group's slice of rhs has lost its group dimension.
  for (int64_t &dim : llvm::concat<int64_t>(rhsBatch, rhsContract))
    if (!groupDim.empty() && dim > groupDim[0])
      --dim;
  auto dot = [&](Value lhs, Value rhs) {
    Shape shape =
        ttir::dotShape(shapeOf(lhs), shapeOf(rhs), lhsBatch, lhsContract, rhsBatch, rhsContract);
    return b.lowerAs("stablehlo.dot_general", {lhs, rhs}, tensorType(shape, elementOf(getResult())),
                     {{"dot_dimension_numbers", DotDimsAttr::get(getContext(), lhsBatch, rhsBatch,
                                                                 lhsContract, rhsContract)}});
  };
  if (llvm::is_contained(lhsBatch, ragged))
    return dot(getLhs(), getRhs());

  Dims grouped = groupedDims(*this);
  Shape extent = pick(shapeOf(getLhs()), grouped);
  Dims leading = otherDims(grouped.size(), {});
  Tensor sizes = Tensor(b, getGroupSizes()).toIndex();
  Tensor position = b.iota(extent, extent.size() - 1, b.builder.getI64Type());
  Tensor end = b.index(0);
  Values products;
  for (int64_t group = 0; group < sizes.staticSize(-1); ++group) {
    Tensor begin = end;
    end = end + sizes.slice(-1, group, group + 1);
    // Selecting, where multiplying by a mask would spread one group's NaNs to the others.
    auto select = [&](Value inside, Ints along, Value outside) {
      Tensor mask =
          b.broadcastInDim((position >= begin) & (position < end), shapeOf(inside), along);
      Tensor x(b, inside);
      return where(mask, x, outside ? Tensor(b, outside) : scalarLike(x, 0));
    };
    Lowered product = std::nullopt;
    if (groupDim.empty()) {
      Dims inRhs = pick(join({rhsBatch, rhsContract}), leading);
      product = dot(select(getLhs(), grouped, {}), select(getRhs(), inRhs, {}));
    } else {
      Value weight = b.sliceDim(getRhs(), groupDim[0], group, group + 1);
      product = dot(getLhs(), b.reshape(weight, without(shapeOf(weight), groupDim[0])));
    }
    if (!product)
      return std::nullopt;
    if (groupDim.empty())
      products.push_back(b.reshape(product->front(), with(shapeOf(product->front()), 0, 1)));
    else
      products = {select(product->front(), leading, group > 0 ? products.front() : nullptr)};
  }
  return b.concat(products, 0);
}

bool ScanOp::check(Checker &c) {
  int64_t dim = getDimension();
  if (!c.atLeast("", "the number of results", getNumResults(), getInits().size()))
    return false;
  SmallVector<Type> arguments, results;
  ValueRange outputs = getResults().drop_back(getInits().size());
  auto addSlices = [&](ValueRange tensors, SmallVector<Type> &types) {
    return llvm::all_of(tensors, [&](Value tensor) {
      if (!c.inRange("", "dimension", dim, rankOf(tensor)))
        return false;
      Shape slice = without(shapeOf(tensor), dim);
      types.push_back(tensorType(slice, elementOf(tensor)));
      return c.shape("", "each input and output", tensor, with(slice, dim, scanLength(*this)));
    });
  };
  if (!addSlices(getInputs(), arguments) || !c.atLeast("", "scan_dim_size", scanLength(*this), 0) ||
      !addSlices(outputs, results))
    return false;
  llvm::append_range(arguments, getInits().getTypes());
  llvm::append_range(results, getInits().getTypes());
  return c.signature("", "the body", getBody(), arguments, results);
}

Lowered ScanOp::lower(Lowering &b) {
  int64_t dim = getDimension(), length = scanLength(*this).staticValue();
  size_t outputs = getNumResults() - getInits().size();
  Values state;
  for (Value output : getResults().take_front(outputs)) {
    if (!hasKnownShape(typeOf(output)))
      return emitOpError("needs outputs of static shape");
    state.push_back(b.zeros(shapeOf(output), elementOf(output)));
  }
  llvm::append_range(state, getInits());
  if (length == 0)
    return state;
  return b.repeat(length, state, [&](Value step, ValueRange old) {
    Value at = getIsReverse() ? b.index(length - 1) - Tensor(b, step) : step;
    Values arguments;
    for (Value input : getInputs()) {
      Shape slice = without(shapeOf(input), dim);
      arguments.push_back(b.reshape(b.gatherSlices(input, at, dim, with(slice, dim, 1)), slice));
    }
    llvm::append_range(arguments, old.drop_front(outputs));
    Values next = b.orStop(b.inlineRegion(getBody(), arguments));
    for (auto [slice, output] : llvm::zip(next, old.take_front(outputs)))
      slice = b.scatterSlices(output, at, b.reshape(slice, with(shapeOf(slice), dim, 1)), dim,
                              [](ValueRange both) { return Values{both[1]}; })
                  .front();
    return next;
  });
}

} // namespace tenon::chlo

#include "compiler/frontends/stablehlo/ClientOps.inc"

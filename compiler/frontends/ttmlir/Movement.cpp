// Views, gathers, scatters and filled tensors.
#include "compiler/frontends/ttmlir/Rule.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

Results transpose(const Source &op) {
  return op.operand(0).transpose(op.integer("dim0"), op.integer("dim1"));
}

Results squeeze(const Source &op) { return op.operand(0).squeeze(op.integer("dim")); }
Results unsqueeze(const Source &op) { return op.operand(0).unsqueeze(op.integer("dim")); }

Results repeat(const Source &op) {
  Dims counts = op.ints("repeat_dimensions");
  Tensor x = op.operand(0).expectRank(counts.size());
  for (auto [dim, count] : llvm::enumerate(counts))
    x = x.tile(dim, count);
  return x;
}

Results repeatInterleave(const Source &op) {
  return op.operand(0).repeatInterleave(op.integer("dim"), op.integer("repeats"));
}

Results sliceStatic(const Source &op) {
  Dims begins = op.ints("begins"), ends = op.ints("ends"), steps = op.ints("step");
  Tensor x = op.operand(0);
  for (size_t rank : {begins.size(), ends.size(), steps.size()})
    x.expectRank(rank);
  for (int64_t dim : llvm::seq(x.rank()))
    x = x.slice(dim, begins[dim], ends[dim], steps[dim]);
  return x;
}

/// The result's shape says where the slice ends.
Results sliceDynamic(const Source &op) {
  auto [x, begins] = op.operands<2>();
  Dims steps = op.ints("step", Dims(x.rank(), 1));
  x.expectRank(steps.size()).expectRank(op.resultShape().size());
  begins = begins.toIndex().reshape(x.rank());
  for (int64_t dim : llvm::seq(x.rank())) {
    Tensor begin = begins.slice(0, dim, dim + 1);
    begin = where(begin < 0, begin + x.staticSize(dim), begin);
    Tensor offsets =
        op.b.iota(op.resultShape()[dim].staticValue(), 0, begin.element()) * steps[dim];
    x = x.take(dim, begin + offsets);
  }
  return x;
}

Results sliceOneDim(const Source &op) {
  return op.operand(0).slice(op.integer("dim"), op.integer("begin"), op.integer("end"),
                             op.integer("step"));
}

/// `length` elements out of every `stride`, from `begin` on.
Results indexSelect(const Source &op) {
  Tensor x = op.operand(0);
  int64_t dim = x.axis(op.integer("dim")), size = x.staticSize(dim);
  int64_t begin = op.integer("begin"), length = op.integer("length");
  int64_t stride = op.integer("stride", 0);
  if (stride == 0)
    stride = size;
  need(0 <= begin && 0 < length && length <= stride && stride <= size && length <= size - begin,
       "a first run that lies within the input and the `stride`");
  // The input may end within the last stride, or even within its run.
  int64_t count = llvm::divideCeilSigned(size - begin, stride);
  int64_t kept = (count - 1) * length + std::min(length, size - begin - (count - 1) * stride);
  Shape before(x.rank(), 0), after = before;
  before[dim] = -begin;
  after[dim] = count * stride - (size - begin);
  Tensor runs =
      op.b.pad(x, before, after).unflatten(dim, {count, stride}).slice(dim + 1, 0, length);
  return runs.flatten(dim, dim + 1).slice(dim, 0, kept);
}

/// The number that an attribute holds, as `element`. A double would not hold every integer.
Tensor scalarFrom(const Source &op, StringRef name, Type element) {
  auto whole = dyn_cast_if_present<IntegerAttr>(op.attribute(name));
  if (whole && element.isInteger())
    return op.b.scalar(op.b.builder.getI64Type(), whole.getValue().sextOrTrunc(64)).to(element);
  return op.b.scalar(element, op.number(name));
}

/// A negative count removes elements.
Results pad(const Source &op) {
  Tensor x = op.operand(0);
  Dims padding = op.ints("padding");
  need(std::ssize(padding) == 2 * x.rank(), "two counts for each dimension");
  Shape low, high;
  for (int64_t dim : llvm::seq(x.rank())) {
    int64_t before = padding[2 * dim], after = padding[2 * dim + 1];
    need(llvm::isInt<32>(before) && llvm::isInt<32>(after) &&
             x.staticSize(dim) + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0) >= 0,
         "to remove no more elements than there are");
    low.push_back(before);
    high.push_back(after);
  }
  return op.b.pad(x, low, high, scalarFrom(op, "value", x.element()));
}

/// The names that make up one dimension in a pattern of einops.
using Group = SmallVector<StringRef>;

/// `b (h w) c` has three groups.
SmallVector<Group> parseGroups(StringRef text) {
  SmallVector<Group> groups;
  for (text = text.ltrim(); !text.empty(); text = text.ltrim()) {
    auto [names, rest] =
        text.starts_with('(') ? text.drop_front().split(')') : llvm::getToken(text, " (");
    llvm::SplitString(names, groups.emplace_back());
    text = rest;
  }
  return groups;
}

/// The size of each name, given that of each group. One follows once the others in any of its
/// groups are known.
llvm::StringMap<int64_t> inferSizes(ArrayRef<Group> groups, Ints groupSizes) {
  llvm::StringMap<int64_t> sizes;
  size_t knownBefore = 0;
  do {
    knownBefore = sizes.size();
    for (auto [group, groupSize] : llvm::zip(groups, groupSizes)) {
      int64_t rest = groupSize;
      Group unknown;
      for (StringRef name : group) {
        if (sizes.contains(name))
          rest /= std::max<int64_t>(sizes[name], 1);
        else
          unknown.push_back(name);
      }
      if (unknown.size() == 1)
        sizes[unknown[0]] = rest;
    }
  } while (sizes.size() > knownBefore);
  return sizes;
}

/// As in einops: `b (h w) c -> b c h w`.
Results rearrange(const Source &op) {
  Tensor x = op.operand(0);
  auto pattern = dyn_cast_if_present<StringAttr>(op.attribute("pattern"));
  need(bool(pattern), "a `pattern`");
  auto [left, right] = pattern.getValue().split("->");
  SmallVector<Group> from = parseGroups(left), to = parseGroups(right), both = from;
  need(std::ssize(from) == x.rank() && to.size() == op.resultShape().size(),
       "a `pattern` of its ranks");
  both.append(to);
  llvm::StringMap<int64_t> sizes =
      inferSizes(both, join({x.shape(), op.resultShape()}).staticValues());

  Group names;
  Dims apart;
  for (const Group &group : from)
    for (StringRef name : group) {
      need(sizes.contains(name), "shapes that tell the size of `", name, "`");
      names.push_back(name);
      apart.push_back(sizes[name]);
    }
  Dims order, together;
  for (const Group &group : to) {
    int64_t size = 1;
    for (StringRef name : group) {
      order.push_back(llvm::find(names, name) - names.begin());
      // Only a repeated name can overflow, and `permute` refuses that.
      llvm::MulOverflow(size, sizes.lookup(name), size);
    }
    together.push_back(size);
  }
  return x.reshape(apart).permute(order).reshape(together);
}

/// For PyTorch's gather and scatter: each element's own position, but `index` along `dim`.
SmallVector<Tensor> startsOf(Tensor input, Tensor index, int64_t dim) {
  index.expectRank(input.rank());
  SmallVector<Tensor> starts;
  for (int64_t each : llvm::seq(index.rank())) {
    bool isChosen = each == index.axis(dim);
    need(isChosen ? input.size(each) > 0 : index.size(each) <= input.size(each),
         "an index that fits the input");
    Tensor start = isChosen ? index : index.indicesAlong(each);
    starts.push_back(start.toIndex().broadcastTo(index.shape()));
  }
  return starts;
}

Results gather(const Source &op) {
  auto [input, index] = op.operands<2>();
  int64_t rank = input.rank();
  need(demand(sizeOf(input) > 0) && rank > 0, "an input with elements and dimensions");
  auto starts = llvm::to_vector_of<Value>(startsOf(input, index, op.integer("dim")));
  Tensor elements = op.b.gatherSlices(input, starts, otherDims(rank, {}), Dims(rank, 1));
  return elements.reshape(index.shape());
}

Results scatter(const Source &op) {
  auto [input, index, source] = op.operands<3>();
  StringRef reduction = op.choice("scatter_reduce_type", {"invalid", "sum", "prod", "max", "min"});
  auto combiner = llvm::StringSwitch<std::optional<Kind>>(reduction)
                      .Case("sum", Kind::Add)
                      .Case("prod", Kind::Multiply)
                      .Case("max", Kind::Maximum)
                      .Case("min", Kind::Minimum)
                      .Default(std::nullopt);
  int64_t rank = index.rank();
  source.expectRank(rank);
  for (int64_t dim : llvm::seq(rank))
    source = source.slice(dim, 0, index.size(dim));
  SmallVector<Tensor> starts = startsOf(input, index, op.integer("dim"));
  Tensor elements = source.reshape(join({index.shape(), Dims(rank, 1)}));
  return input.scatter(starts, otherDims(rank, {}), elements, combiner);
}

Results embedding(const Source &op) {
  auto [indices, weight] = op.operands<2>();
  return weight.reshape({weight.size(-2), weight.size(-1)}).take(0, indices);
}

Results embeddingBackward(const Source &op) {
  auto [indices, weight, gradient] = op.operands<3>();
  Tensor zeros = op.b.zeros(weight.expectRank(2).shape(), atLeastF32(weight.element()));
  Tensor rows = gradient.reshape(join({indices.shape(), {1, weight.staticSize(1)}}));
  return zeros.scatter(indices, /*dims=*/{0}, rows, Kind::Add);
}

Results filled(const Source &op) {
  Shape shape = op.resultShape().staticValues();
  need(Shape(op.ints("shape")) == shape, "its result's `shape`");
  Tensor value = op.is("full") ? scalarFrom(op, "fill_value", op.resultElement())
                               : op.b.scalar(op.resultElement(), op.is("ones"));
  return value.broadcastTo(shape);
}

/// The value may have other elements than the result.
Results constant(const Source &op) {
  auto value = dyn_cast_if_present<ElementsAttr>(op.attribute("value"));
  need(value && isStorableTensor(value.getType()), "a tensor as its `value`");
  return op.createVerified("ttir.constant", {}, value.getType(), {{"value", value}});
}

/// It counts only whole steps, so `end` may lie a part of a step further than Tenon's.
Results arange(const Source &op) {
  int64_t start = op.integer("start"), end = op.integer("end"), step = op.integer("step");
  int64_t dim = op.integer("arange_dimension");
  Shape shape = op.resultShape().staticValues();
  need(llvm::isInt<62>(start) && llvm::isInt<62>(end) && step != 0 && 0 <= dim &&
           dim < std::ssize(shape) && shape[dim] == (end - start) / step,
       "a result that has the range along `arange_dimension`");
  Type i64 = op.b.builder.getI64Type();
  return op.b.iota(shape, dim, i64) * op.b.size(step, i64) + op.b.size(start, i64);
}

Results passOn(const Source &op) { return op.operand(0); }

Results empty(const Source &op) {
  return op.b.zeros(op.resultShape().staticValues(), op.resultElement());
}

Results dimensionSize(const Source &op) {
  Size size = op.operand(0).size(op.integer("dimension"));
  Tensor scalar = size.isStatic() ? op.b.scalar(op.resultElement(), size.staticValue())
                                  : op.b.size(size, op.resultElement());
  return scalar.reshape(op.resultShape());
}

} // namespace

Rules movementRules() {
  return {
      {"transpose", transpose},
      {"squeeze", squeeze},
      {"unsqueeze", unsqueeze},
      {"repeat", repeat},
      {"repeat_interleave", repeatInterleave},
      {"rearrange", rearrange},
      {"slice_static", sliceStatic},
      {"slice_dynamic", sliceDynamic},
      {"index", sliceOneDim},
      {"index_select", indexSelect},
      {"gather", gather},
      {"scatter", scatter},
      {"embedding", embedding},
      {"embedding_backward", embeddingBackward},
      {"zeros ones full", filled},
      {"constant", constant},
      {"arange", arange},
      {"pad", pad},
      {"to_layout mark_argument", passOn},
      {"empty", empty},
      {"get_dimension_size", dimensionSize},
  };
}

} // namespace tenon::ttmlir

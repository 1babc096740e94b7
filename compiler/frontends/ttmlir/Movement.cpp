#include "compiler/frontends/ttmlir/Rule.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

Results repeat(S s) {
  Shape counts = s.ints("repeat_dimensions");
  Array x = s[0].ofRank(counts.size());
  for (auto [dim, count] : llvm::enumerate(counts))
    x = repeated(x, dim, count, false);
  return x;
}

Results unsqueeze(S s) {
  int64_t dim = s.integer("dim"), rank = s[0].rank();
  need(-rank - 1 <= dim && dim <= rank, "a `dim` of at most ", rank);
  Shape shape(s[0].shape());
  shape.insert(shape.begin() + (dim < 0 ? dim + rank + 1 : dim), 1);
  return s[0].reshape(shape);
}

Results slice(S s) {
  Shape begins = s.ints("begins"), ends = s.ints("ends"), steps = s.ints("step");
  Array x = s[0].ofRank(begins.size()).ofRank(ends.size()).ofRank(steps.size());
  for (int64_t dim : llvm::seq(x.rank()))
    x = x.slice(dim, begins[dim], ends[dim], steps[dim]);
  return x;
}

/// The result's shape says where the slice ends.
Results sliceDynamic(S s) {
  Shape steps = s.ints("step", Shape(s[0].rank(), 1));
  Array x = s[0].ofRank(steps.size()).ofRank(s.shape().size()),
        begins = s[1].indices().reshape(x.rank());
  for (int64_t dim : llvm::seq(x.rank())) {
    Array begin = begins.slice(0, dim, dim + 1);
    Array offsets(s.b, s.b.iota(s.shape()[dim], 0, begin.element()));
    x = x.take(dim, begin.unless(begin < 0, begin + x.size(dim)) + offsets * steps[dim]);
  }
  return x;
}

/// `length` elements out of every `stride`, from `begin` on.
Results indexSelect(S s) {
  int64_t dim = s[0].axis(s.integer("dim")), size = s[0].size(dim), stride = s.integer("stride", 0);
  int64_t begin = s.integer("begin"), length = s.integer("length");
  stride = stride ? stride : size;
  need(stride > 0 && size % stride == 0 && 0 <= begin && 0 < length && length <= stride - begin,
       "runs that lie within each `stride`");
  Shape shape(s[0].shape());
  shape[dim] = size / stride * length;
  return s[0]
      .split(dim, {size / stride, stride})
      .slice(dim + 1, begin, begin + length)
      .reshape(shape);
}

/// As in einops: `b (h w) c -> b c h w`.
Results rearrange(S s) {
  auto pattern = dyn_cast_if_present<StringAttr>(s.get("pattern"));
  need(bool(pattern), "a `pattern`");
  using Group = SmallVector<StringRef>;
  auto parse = [](StringRef side) {
    SmallVector<Group> groups;
    while (!(side = side.ltrim()).empty()) {
      StringRef names;
      std::tie(names, side) =
          side.starts_with('(') ? side.drop_front().split(')') : llvm::getToken(side, " (");
      llvm::SplitString(names, groups.emplace_back());
    }
    return groups;
  };
  auto [left, right] = pattern.getValue().split("->");
  SmallVector<Group> from = parse(left), to = parse(right);
  need(std::ssize(from) == s[0].rank() && to.size() == s.shape().size(),
       "a `pattern` of its ranks");
  // A size follows once the others in one of its groups are known.
  llvm::StringMap<int64_t> sizes;
  auto infer = [&](const Group &group, int64_t size) {
    Group unknown;
    for (StringRef name : group)
      sizes.contains(name) ? void(size /= std::max<int64_t>(sizes[name], 1))
                           : unknown.push_back(name);
    return unknown.size() == 1 && sizes.try_emplace(unknown[0], size).second;
  };
  for (bool learnt = true; std::exchange(learnt, false);)
    for (auto [groups, shape] : {std::pair{&from, s[0].shape()}, std::pair{&to, s.shape()}})
      for (auto [group, size] : llvm::zip(*groups, shape))
        learnt |= infer(group, size);
  Group names;
  Shape apart, order;
  for (const Group &group : from)
    for (StringRef name : group) {
      need(sizes.contains(name), "shapes that tell the size of `", name.str(), "`");
      names.push_back(name);
      apart.push_back(sizes[name]);
    }
  Shape together;
  for (const Group &group : to) {
    together.push_back(1);
    for (StringRef name : group) {
      order.push_back(llvm::find(names, name) - names.begin());
      llvm::MulOverflow(together.back(), sizes.lookup(name), together.back());
    }
  }
  return s[0].reshape(apart).permute(order).reshape(together);
}

/// For PyTorch's gather and scatter: each element's own position, but `index` along `dim`.
SmallVector<Array> startsOf(S s) {
  Array index = s[1].ofRank(s[0].rank());
  SmallVector<Array> starts;
  for (int64_t dim : llvm::seq(index.rank())) {
    bool isChosen = dim == index.axis(s.integer("dim"));
    need(isChosen ? s[0].size(dim) > 0 : index.size(dim) <= s[0].size(dim),
         "an index that fits the input");
    starts.push_back((isChosen ? index : index.positions(dim)).indices().broadcast(index.shape()));
  }
  return starts;
}

Results gather(S s) {
  int64_t rank = s[0].rank();
  need(sizeOf(s[0]) > 0 && rank > 0, "an input with elements and dimensions");
  return Array(s.b, s.b.gatherSlices(s[0], llvm::to_vector_of<Value>(startsOf(s)),
                                     otherDims(rank, {}), Shape(rank, 1)))
      .reshape(s[1].shape());
}

Results scatter(S s) {
  StringRef how = s.choice("scatter_reduce_type", {"invalid", "sum", "prod", "max", "min"});
  auto kind = llvm::StringSwitch<std::optional<Kind>>(how)
                  .Case("sum", Kind::Add)
                  .Case("prod", Kind::Multiply)
                  .Case("max", Kind::Maximum)
                  .Case("min", Kind::Minimum)
                  .Default(std::nullopt);
  Array source = s[2].ofRank(s[1].rank());
  for (int64_t dim : llvm::seq(source.rank()))
    source = source.slice(dim, 0, s[1].size(dim));
  return s[0].scatter(startsOf(s), otherDims(source.rank(), {}),
                      source.reshape(join({s[1].shape(), Shape(source.rank(), 1)})), kind);
}

Results embeddingGradient(S s) {
  Array table = s[1].ofRank(2).wide();
  return table.like(0)
      .broadcast(table.shape())
      .scatter(s[0], int64_t{0}, s[2].reshape(join({s[0].shape(), {1, table.size(1)}})), Kind::Add);
}

Results filled(S s) {
  need(s.ints("shape") == Shape(s.shape()), "its result's `shape`");
  if (auto whole = dyn_cast_if_present<IntegerAttr>(s.get("fill_value"));
      whole && s.element().isInteger())
    return Array(s.b, s.b.scalar(s.b.builder.getI64Type(), whole.getValue().sextOrTrunc(64)))
        .broadcast(s.shape());
  double value = s.is("full") ? s.number("fill_value") : s.is("ones");
  return Array(s.b, s.b.broadcast(s.b.scalar(s.element(), value), s.shape()));
}

} // namespace

Array repeated(const Array &x, int64_t dim, int64_t count, bool interleave) {
  int64_t size = x.size(dim), at = x.axis(dim);
  Array apart = x.split(dim, interleave ? Shape{size, 1} : Shape{1, size});
  Shape shape(apart.shape());
  shape[at + interleave] = count;
  apart = apart.broadcast(shape);
  shape.assign(x.shape());
  shape[at] *= count;
  return apart.reshape(shape);
}

Rules movementRules() {
  return {
      {"transpose", IS(s[0].swap(s.integer("dim0"), s.integer("dim1")))},
      {"squeeze", IS(s[0].split(s.integer("dim"), {}))},
      {"unsqueeze", unsqueeze},
      {"repeat", repeat},
      {"repeat_interleave", IS(repeated(s[0], s.integer("dim"), s.integer("repeats"), true))},
      {"rearrange", rearrange},
      {"slice_static", slice},
      {"slice_dynamic", sliceDynamic},
      {"index",
       IS(s[0].slice(s.integer("dim"), s.integer("begin"), s.integer("end"), s.integer("step")))},
      {"index_select", indexSelect},
      {"gather", gather},
      {"scatter", scatter},
      {"embedding", IS(s[1].reshape({s[1].size(-2), s[1].size(-1)}).take(0, s[0]))},
      {"embedding_backward", embeddingGradient},
      {"zeros ones full", filled},
      {"empty", IS(Array(s.b, s.b.zeros(s.shape(), s.element())))},
      {"get_dimension_size",
       IS(Array(s.b, s.b.scalar(s.element(), s[0].size(s.integer("dimension"))))
              .reshape(s.shape()))},
  };
}

} // namespace tenon::ttmlir

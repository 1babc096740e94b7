// Views, their inverses, and the other ops that move elements to places known in advance.
#include "compiler/frontends/aten/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

Results reshape(const Call &op) { return op.tensor("self").reshape(op.shape()); }

Results permute(const Call &op) {
  Tensor x = op.tensor("self");
  return x.permute(llvm::map_to_vector(op.ints("dims"), [&](int64_t dim) { return x.axis(dim); }));
}

Results transpose(const Call &op) {
  Tensor x = atLeast1d(op.tensor("self"));
  return op.has("dim0") ? x.transpose(op.integer("dim0"), op.integer("dim1")) : x.transpose(0, -1);
}

Results flip(const Call &op) {
  Tensor x = atLeast1d(op.tensor("self"));
  for (int64_t dim : op.ints("dims"))
    x = op.b.reverse(x, x.axis(dim));
  return x;
}

Results repeat(const Call &op) {
  Shape repeats = op.sizes("repeats");
  Tensor x = op.tensor("self");
  need(x.rank() <= std::ssize(repeats), "a count for each dimension");
  x = x.reshape(withRank(x.shape(), repeats.size()));
  for (auto [dim, count] : llvm::enumerate(repeats))
    x = x.tile(dim, count);
  return x;
}

/// Counts from the end if it is negative.
Size fromFront(Size index, Size size) { return index + select(index < 0, size, 0); }

/// Where `select` or its inverse is along `dim` of `x`.
Size selected(const Call &op, Tensor x, int64_t dim) {
  Size index = fromFront(op.size("index"), x.size(dim));
  need(demand(index >= 0) && demand(index < x.size(dim)), "an index below ", x.size(dim));
  return index;
}

Results selectOne(const Call &op) {
  Tensor x = op.tensor("self");
  int64_t dim = x.axis(op.integer("dim"));
  Size index = selected(op, x, dim);
  return op.b.sliceDim(x, dim, index, index + 1);
}

Results slice(const Call &op) {
  Tensor x = op.tensor("self");
  int64_t dim = op.integer("dim");
  Size start = op.has("start") ? op.size("start") : 0;
  Size end = op.has("end") && op.size("end") != INT64_MAX ? op.size("end") : x.size(dim);
  return x.slice(dim, start, end, op.integer("step"));
}

Results split(const Call &op) {
  Tensor x = op.tensor("self");
  int64_t dim = x.axis(op.integer("dim"));
  Results parts;
  Size begin = 0;
  for (Size size : op.sizes("split_sizes")) {
    need(demand(size >= 0) && demand(begin + size <= x.size(dim)), "parts that fit");
    parts.push_back(op.b.sliceDim(x, dim, begin, begin + size));
    begin += size;
  }
  return parts;
}

Results concatenate(const Call &op) {
  Tensor result = op.b.zeros(op.shape(), op.element());
  int64_t dim = result.axis(op.integer("dim"));
  ttir::Builder::Values parts;
  for (Tensor part : op.tensors("tensors")) {
    need(bool(part), "tensors");
    // An empty vector may stand among tensors of any shape.
    if (sizeOf(part) == 0)
      continue;
    Shape shape = op.shape();
    shape[dim] = part.expectRank(shape.size()).size(dim);
    parts.push_back(fit(convert(part, op.element()), shape));
  }
  need(!parts.empty(), "tensors with elements");
  return op.b.concat(parts, dim);
}

/// `pad` has two counts for the last dimension, then two for the one before it, and so on.
Results constantPad(const Call &op) {
  Tensor x = op.tensor("self");
  Shape counts = op.sizes("pad"), low(x.rank(), 0), high(x.rank(), 0);
  for (int64_t pair : llvm::seq(std::ssize(counts) / 2)) {
    int64_t dim = x.axis(-1 - pair);
    low[dim] = counts[2 * pair];
    high[dim] = counts[2 * pair + 1];
    need(low[dim] + x.size(dim) + high[dim] >= 0, "fewer elements to be cut off");
  }
  return op.b.pad(x, low, high, op.as("value", x.element()).expectRank(0));
}

/// In a flattened matrix, a diagonal's elements are a row and one element apart.
Results diagonal(const Call &op) {
  Tensor x = op.tensor("self");
  int64_t rows = x.axis(op.integer("dim1")), columns = x.axis(op.integer("dim2"));
  int64_t offset = op.integer("offset");
  need(!op.shape().empty() && llvm::isInt<48>(offset), "a diagonal of a matrix");
  Tensor matrices = x.permute(join({otherDims(x.rank(), {rows, columns}), rows, columns}));
  Size width = matrices.size(-1), first = offset < 0 ? width * -offset : Size(offset);
  Tensor flat = matrices.flatten(-2), steps = positions(op.b, op.shape().back());
  return flat.take(-1, steps * sizeLike(steps, width + 1) + sizeLike(steps, first));
}

Results unfold(const Call &op) {
  Tensor x = atLeast1d(op.tensor("self"));
  int64_t dim = x.axis(op.integer("dimension"));
  Shape sizes(x.rank(), 1);
  Dims strides(x.rank(), 1), dilations(x.rank(), 1);
  sizes[dim] = op.size("size");
  strides[dim] = op.integer("step");
  need(strides[dim] > 0 && demand(sizes[dim] >= 1) && demand(sizes[dim] <= x.size(dim)),
       "a window that fits, and a positive step");
  return op.b.windows(x, sizes, strides, dilations);
}

/// The place in memory of each element of a view. Here `self` is all of that memory, in its order.
Tensor stridedPlaces(const Call &op) {
  Shape sizes = op.sizes("size"), strides = op.sizes("stride");
  need(sizes.size() == strides.size(), "a stride for each size");
  Type i64 = op.b.builder.getI64Type();
  Size last = op.has("storage_offset") ? op.size("storage_offset") : 0;
  Tensor places = op.b.size(last, i64).broadcastTo(sizes);
  for (int64_t dim : llvm::seq(std::ssize(sizes))) {
    places = places + op.b.iota(sizes, dim, i64) * op.b.size(strides[dim], i64);
    last += (sizes[dim] - 1) * strides[dim];
  }
  Size length = op.tensor("self").expectRank(1).size(0);
  need(sizes.product() == 0 || demand(last < length), "a view within the memory of its base");
  return places;
}

Results asStrided(const Call &op) { return op.tensor("self").take(0, stridedPlaces(op)); }

Results asStridedScatter(const Call &op) {
  Tensor places = stridedPlaces(op), updates = fit(op.tensor("src"), places.shape());
  return op.tensor("self").scatter(places, 0, updates.unsqueeze(-1));
}

/// A scatter, so that a donated input is updated where it lies.
Tensor overwrite(Tensor x, int64_t dim, Size start, int64_t step, Tensor part) {
  Shape shape = x.shape();
  shape[dim] = part.expectRank(x.rank()).size(dim);
  part = fit(convert(part, x.element()), shape);
  if (shape == x.shape())
    return part;
  Tensor first = x.builder().size(start, x.builder().builder.getI64Type());
  if (step == 1)
    return x.scatter(first, dim, part);
  Tensor places = first + positions(x.builder(), shape[dim]) * double(step);
  return x.scatter(places, dim, part.moveDim(dim, 0).unsqueeze(dim + 1));
}

Results sliceScatter(const Call &op) {
  Tensor x = op.tensor("self");
  int64_t dim = x.axis(op.integer("dim"));
  Size start = op.has("start") ? max(fromFront(op.size("start"), x.size(dim)), 0) : 0;
  return overwrite(x, dim, start, op.integer("step"), op.tensor("src"));
}

Results selectScatter(const Call &op) {
  Tensor x = op.tensor("self");
  int64_t dim = x.axis(op.integer("dim"));
  return overwrite(x, dim, selected(op, x, dim), /*step=*/1, op.tensor("src").unsqueeze(dim));
}

Tensor asPairs(Tensor z) {
  return z.builder().concat({real(z).unsqueeze(-1), imag(z).unsqueeze(-1)}, z.rank());
}

Tensor fromPairs(Tensor pairs) {
  need(pairs.size(-1) == 2, "pairs of numbers");
  return makeComplex(pairs.slice(-1, 0, 1), pairs.slice(-1, 1, 2));
}

/// The last dimension grows or shrinks with the number of bytes, the lowest of which comes first.
Results viewAsType(const Call &op) {
  Tensor x = op.tensor("self");
  x = info(x.element()).isComplex() ? asPairs(x) : x;
  auto complex = dyn_cast<ComplexType>(op.element());
  Type element = complex ? complex.getElementType() : op.element();
  auto bitsFor = [&](Type type) { return op.b.unsignedType(8 * info(type).bytes()); };
  Type from = bitsFor(x.element()), to = bitsFor(element);
  int64_t fromWidth = info(from).bits, toWidth = info(to).bits;

  Tensor bits = info(x.element()).isBool() ? x.to(from) : x.bitcast(from);
  if (toWidth < fromWidth) {
    Tensor shifts = op.b.iota(fromWidth / toWidth, 0, from) * double(toWidth);
    bits = (bits.unsqueeze(-1) >> shifts).to(to);
  } else if (toWidth > fromWidth) {
    int64_t count = toWidth / fromWidth;
    Tensor groups = bits.reshape({sizeOf(bits) / count, count}).to(to);
    bits = (groups << (op.b.iota(count, 0, to) * double(fromWidth))).sum(1);
  }
  x = info(element).isBool() ? bits.toBool() : bits.bitcast(element);
  return complex ? fromPairs(x.reshape(join({op.shape(), 2}))) : x.reshape(op.shape());
}

} // namespace

Rules viewRules() {
  return {
      {"view _unsafe_view _reshape_alias squeeze squeeze.dim squeeze.dims unsqueeze", reshape},
      {"view.dtype", viewAsType},
      {"view_as_real", [](const Call &op) -> Results { return asPairs(op.tensor("self")); }},
      {"view_as_complex", [](const Call &op) -> Results { return fromPairs(op.tensor("self")); }},
      {"permute", permute},
      {"t transpose.int", transpose},
      {"expand", [](const Call &op) -> Results { return expand(op.tensor("self"), op.shape()); }},
      {"flip", flip},
      {"repeat", repeat},
      {"select.int", selectOne},
      {"slice.Tensor", slice},
      {"split_with_sizes", split},
      {"diagonal", diagonal},
      {"unfold", unfold},
      {"as_strided", asStrided},
      {"cat", concatenate},
      {"constant_pad_nd", constantPad},
      {"select_scatter", selectScatter},
      {"slice_scatter", sliceScatter},
      {"as_strided_scatter", asStridedScatter},
  };
}

} // namespace tenon::aten

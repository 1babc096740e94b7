#include "compiler/ttir/build/Tensor.h"

#include "compiler/support/Constants.h"
#include "compiler/support/Limits.h"
#include "compiler/ttir/build/Builder.h"

using namespace mlir;

namespace tenon::ttir {
namespace {

void needStorable(const Shape &shape, Type element) {
  bool isPossible = llvm::all_of(shape, [](Size size) { return demand(size >= 0); }) &&
                    isStorableTensor(tensorType(shape, element));
  need(isPossible, "the impossible shape ", shape);
}

bool accepts(Kind kind, Type element) {
  std::optional<ElementType> stored = toElementType(element);
  return stored && info(kind).accepts(*stored);
}

/// Builds an op whose operands already have the types that they must share.
Tensor checkedElementwise(Builder &b, Kind kind, ValueRange operands) {
  Type element = elementOf(operands.back());
  need(accepts(kind, element), "elements other than ", element);
  need(demandBroadcast(operands), "operands that broadcast, not ", shapeOf(operands.front()),
       " and ", shapeOf(operands.back()));
  return b.elementwise(kind, operands);
}

/// Both as tensors of one element type.
std::pair<Tensor, Tensor> unify(TensorOrNumber x, TensorOrNumber y) {
  need(x.tensor || y.tensor, "a tensor among its operands");
  if (!x.tensor)
    return {scalarLike(y.tensor, x.number), y.tensor};
  if (!y.tensor)
    return {x.tensor, scalarLike(x.tensor, y.number)};
  Type first = x.tensor.element(), second = y.tensor.element();
  if (first == second)
    return {x.tensor, y.tensor};
  Builder::Promotion promotion = x.tensor.builder().promotion;
  need(promotion != nullptr, "operands of one element type, but has ", first, " and ", second);
  Type common = promotion(first, second);
  return {x.tensor.to(common), y.tensor.to(common)};
}

/// Repeats `x` along a new dimension `copies`, and merges that with its neighbour, as `axis`.
Tensor repeat(Tensor x, int64_t axis, int64_t copies, Size count) {
  Tensor once = x.unsqueeze(copies);
  Shape apart(once.shape()), merged(x.shape());
  apart[copies] = count;
  Tensor repeated = once.broadcastTo(apart);
  merged[axis] *= count; // The broadcast has shown that this cannot overflow.
  return repeated.reshape(merged);
}

} // namespace

int64_t Tensor::axis(int64_t dim) const {
  need(-rank() <= dim && dim < rank(), "a dimension ", dim, " in the shape ", shape());
  return dim < 0 ? dim + rank() : dim;
}

Tensor Tensor::expectRank(int64_t expected) const {
  need(rank() == expected, "a tensor of rank ", expected, ", not of shape ", shape());
  return *this;
}

//===--- Element types ---===//

Tensor Tensor::to(Type element) const { return b->cast(*this, element); }
Tensor Tensor::toBool() const { return to(b->builder.getI1Type()); }

Tensor Tensor::toIndex() const {
  Tensor x = *this;
  if (element().isUnsignedInteger(64))
    x = minimum(x, scalarLike(x, APInt::getSignedMaxValue(64)));
  return x.to(b->builder.getI64Type());
}

Type atLeastF32(Type element) {
  return element.isF64() || isa<ComplexType>(element) ? element
                                                      : Float32Type::get(element.getContext());
}

Tensor Tensor::atLeastF32() const { return to(ttir::atLeastF32(element())); }

Tensor Tensor::saturateTo(Type element) const {
  TypedAttr lowest = scalarOf(element, identityBits(Kind::Maximum, element));
  TypedAttr highest = scalarOf(element, identityBits(Kind::Minimum, element));
  return b->clamp(*this, lowest, highest).to(element);
}

Tensor Tensor::bitcast(Type element) const {
  need(info(element).bits == info(this->element()).bits, "types of one width, but has ",
       this->element(), " and ", element);
  return b->elementwise(Kind::BitcastConvert, *this, element);
}

//===--- Views ---===//

Tensor Tensor::reshape(const Shape &shape) const {
  needStorable(shape, element());
  need(demandEqual(shape.product(), sizeOf(*this)), "a tensor that can take the shape ", shape,
       ", not one of ", this->shape());
  return b->reshape(*this, shape);
}

Tensor Tensor::unflatten(int64_t dim, const Shape &sizes) const {
  return reshape(join({shape().take_front(axis(dim)), sizes, shape().drop_front(axis(dim) + 1)}));
}

Tensor Tensor::flatten(int64_t first, int64_t last) const {
  if (rank() == 0)
    return unsqueeze(0);
  int64_t begin = axis(first), end = axis(last) + 1;
  need(begin < end, "dimensions in their order");
  Size merged = shape().slice(begin, end - begin).product();
  return reshape(join({shape().take_front(begin), merged, shape().drop_front(end)}));
}

Tensor Tensor::unsqueeze(int64_t dim) const {
  need(-rank() - 1 <= dim && dim <= rank(), "a `dim` of at most ", rank());
  int64_t before = dim < 0 ? dim + rank() + 1 : dim;
  return reshape(join({shape().take_front(before), 1, shape().drop_front(before)}));
}

Tensor Tensor::along(Tensor other, int64_t dim) const {
  Shape shape(other.rank(), 1);
  shape[other.axis(dim)] = other.size(dim);
  return reshape(shape);
}

Tensor Tensor::permute(Ints order) const {
  need(std::ssize(order) == rank() && otherDims(rank(), order).empty(), "an order of ", rank(),
       " dimensions, not ", order);
  return b->permute(*this, order);
}

Tensor Tensor::transpose(int64_t first, int64_t second) const {
  Dims order = otherDims(rank(), {});
  std::swap(order[axis(first)], order[axis(second)]);
  return permute(order);
}

Tensor Tensor::moveDim(int64_t from, int64_t to) const {
  Dims order = otherDims(rank(), axis(from));
  order.insert(order.begin() + axis(to), axis(from));
  return permute(order);
}

Tensor Tensor::broadcastTo(const Shape &shape) const {
  needStorable(shape, element());
  auto fits = [](Size from, Size to) { return from == 1 || from == to; };
  need(rank() <= std::ssize(shape) && demandBroadcast(this->shape(), shape) &&
           llvm::equal(this->shape(), shape.take_back(rank()), fits),
       "a tensor that broadcasts to ", shape, ", not one of ", this->shape());
  return b->broadcast(*this, shape);
}

Tensor Tensor::slice(int64_t dim, Size begin, Size end, int64_t step) const {
  int64_t at = axis(dim);
  Size length = size(dim);
  need(step != 0 && step != INT64_MIN, "a step other than ", step);
  // No tensor is this long, and larger bounds could overflow beside a symbol.
  constexpr int64_t far = int64_t{1} << (maxElementsLog2 + 1);
  auto fromFront = [&](Size index) {
    index = clamp(index, -far, far);
    return index + select(index < 0, length, 0);
  };
  begin = fromFront(begin);
  end = fromFront(end);
  if (step < 0) {
    Size last = length - 1;
    auto mirrored = [&](Size index) { return last - clamp(index, -1, last); };
    return b->reverse(*this, at).slice(at, mirrored(begin), mirrored(end), -step);
  }

  Shape begins(rank(), 0), ends(shape());
  Dims steps(rank(), 1);
  begins[at] = clamp(begin, 0, length);
  ends[at] = clamp(end, begins[at], length);
  steps[at] = step;
  return b->slice(*this, begins, ends, steps);
}

Tensor Tensor::tile(int64_t dim, Size count) const {
  return repeat(*this, axis(dim), /*copies=*/axis(dim), count);
}

Tensor Tensor::repeatInterleave(int64_t dim, Size count) const {
  return repeat(*this, axis(dim), /*copies=*/axis(dim) + 1, count);
}

//===--- Indexing ---===//

Tensor Tensor::indicesAlong(int64_t dim) const {
  return b->iota(size(dim), 0, b->builder.getI32Type()).along(*this, dim);
}

Tensor Tensor::take(int64_t dim, Tensor indices) const {
  need(size(dim) > 0, "something to take from");
  int64_t at = axis(dim), leading = indices.rank();
  Shape sizes(shape());
  sizes[at] = 1;
  Tensor slices = b->gatherSlices(*this, indices.toIndex(), at, sizes).squeeze(leading + at);
  // A gather puts the dimensions of its indices first.
  Dims order = otherDims(slices.rank(), {});
  std::rotate(order.begin(), order.begin() + leading, order.begin() + leading + at);
  return slices.permute(order);
}

Tensor Tensor::gather(ArrayRef<Tensor> starts, Ints dims, const Shape &sizes) const {
  auto fits = [](Size slice, Size whole) { return demand(slice <= whole); };
  need(llvm::equal(sizes, shape(), fits), "slices that fit in ", shape(), ", not ones of ", sizes);
  Builder::Values indices;
  for (Tensor start : starts)
    indices.push_back(start.toIndex());
  return b->gatherSlices(*this, indices, dims, sizes);
}

Tensor Tensor::scatter(ArrayRef<Tensor> starts, Ints dims, Tensor updates,
                       std::optional<Kind> combiner) const {
  Shape batch = updates.shape().drop_back(std::min(rank(), updates.rank()));
  auto fits = [](Size update, Size whole) { return demand(update <= whole); };
  need(llvm::equal(updates.shape().drop_front(batch.size()), shape(), fits),
       "an update that fits in ", shape(), ", not one of ", updates.shape());
  need(!combiner || accepts(*combiner, element()), "elements that can be combined");
  Builder::Values indices;
  for (Tensor start : starts)
    indices.push_back(start.toIndex().broadcastTo(batch));
  auto combine = [&](ValueRange oldAndNew) {
    return Builder::Values{combiner ? b->elementwise(*combiner, oldAndNew) : oldAndNew[1]};
  };
  return {*b, b->scatterSlices(*this, indices, updates.to(element()), dims, combine).front()};
}

//===--- Reductions and products ---===//

Tensor Tensor::reduce(Kind combiner, Ints dims) const {
  Dims axes = llvm::map_to_vector(dims, [&](int64_t dim) { return axis(dim); });
  llvm::sort(axes);
  need(std::ranges::adjacent_find(axes) == axes.end(), "distinct dimensions, not ", dims);
  Shape kept(shape());
  for (int64_t dim : axes)
    kept[dim] = 1;
  return b->reduce(combiner, *this, axes).reshape(kept);
}

Tensor Tensor::mean(Ints dims) const {
  Tensor total = sum(dims);
  Size count = 1;
  for (int64_t dim : dims)
    count *= size(dim);
  return total / sizeLike(total, count);
}

Tensor matmul(Tensor lhs, Tensor rhs, Type element) {
  // A vector is a matrix of one row on the left, and of one column on the right.
  if (lhs.rank() == 1)
    return matmul(lhs.unsqueeze(0), rhs, element).squeeze(rhs.rank() == 1 ? -1 : -2);
  if (rhs.rank() == 1)
    return matmul(lhs, rhs.unsqueeze(1), element).squeeze(-1);
  need(demandEqual(lhs.size(-1), rhs.size(-2)), "matrices that can be multiplied, not ",
       lhs.shape(), " and ", rhs.shape());
  Builder &b = lhs.builder();
  // One matrix on the right serves every batch without being repeated.
  if (rhs.rank() == 2)
    return b.dot(lhs, rhs, {}, lhs.rank() - 1, {}, int64_t{0}, element);

  int64_t batchRank = std::max(lhs.rank(), rhs.rank()) - 2;
  Shape batch = withRank(lhs.shape().drop_back(2), batchRank);
  for (auto [size, other] : llvm::zip(batch, withRank(rhs.shape().drop_back(2), batchRank)))
    if (size == 1)
      size = other;
  lhs = lhs.broadcastTo(join({batch, lhs.shape().take_back(2)}));
  rhs = rhs.broadcastTo(join({batch, rhs.shape().take_back(2)}));
  Dims batchDims = otherDims(batchRank, {});
  return b.dot(lhs, rhs, batchDims, batchRank + 1, batchDims, batchRank, element);
}

//===--- Elementwise ops ---===//

Tensor scalarLike(Tensor x, double value) { return x.builder().scalar(x.element(), value); }
Tensor scalarLike(Tensor x, const APInt &bits) { return x.builder().scalar(x.element(), bits); }

Tensor sizeLike(Tensor x, Size value) { return x.builder().size(value, x.element()); }

Tensor elementwise(Kind kind, Tensor x) { return checkedElementwise(x.builder(), kind, x); }

Tensor elementwise(Kind kind, TensorOrNumber x, TensorOrNumber y) {
  auto [lhs, rhs] = unify(x, y);
  return checkedElementwise(lhs.builder(), kind, {lhs, rhs});
}

Tensor where(Tensor condition, TensorOrNumber onTrue, TensorOrNumber onFalse) {
  auto [first, second] = unify(onTrue, onFalse);
  return checkedElementwise(condition.builder(), Kind::Where, {condition.toBool(), first, second});
}

} // namespace tenon::ttir

#include "compiler/frontends/ttmlir/Array.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

Type common(Type first, Type second) {
  const ElementInfo &x = info(first), &y = info(second);
  if (x.isFloat() != y.isFloat())
    return x.isFloat() ? first : second;
  if (x.isFloat() && x.bits == y.bits && first != second)
    return Float32Type::get(first.getContext());
  const ElementInfo &withSign = x.isSigned() ? x : y, &other = x.isSigned() ? y : x;
  if (withSign.isSigned() && other.typeClass == TypeClass::Unsigned &&
      other.bits >= withSign.bits) {
    need(other.bits < 64, "operands that one type can hold");
    return IntegerType::get(first.getContext(), 2 * other.bits);
  }
  return x.bits >= y.bits ? first : second;
}

Array elementwise(ttir::Builder &b, Kind kind, ValueRange operands) {
  Type element = elementOf(operands.back());
  need(info(kind).accepts(*toElementType(element)), "elements other than ", debugString(element));
  need(broadcastShape(operands).has_value(), "operands that broadcast, not ",
       text(shapeOf(operands.front())), " and ", text(shapeOf(operands.back())));
  return {b, b.elementwise(kind, operands)};
}

void needStorable(Ints shape, Type element) {
  need(llvm::all_of(shape, [](int64_t size) { return size >= 0; }) &&
           isStorableTensor(RankedTensorType::get(shape, element)),
       "the impossible shape ", text(shape));
}

} // namespace

std::string text(Ints values) {
  return "[" + llvm::join(llvm::map_range(values, llvm::itostr), ", ") + "]";
}

int64_t Array::axis(int64_t dim) const {
  need(-rank() <= dim && dim < rank(), "a dimension ", dim, " in the shape ", text(shape()));
  return dim < 0 ? dim + rank() : dim;
}

const Array &Array::ofRank(int64_t count) const {
  need(rank() == count, "a tensor of rank ", count, ", not of shape ", text(shape()));
  return *this;
}

Array Array::like(Other other) const {
  return {*b, other.tensor ? other.tensor : b->scalar(element(), other.number)};
}

Array Array::promoted(Type other) const { return to(common(other, element())); }
Array Array::wide() const { return promoted(b->builder.getF32Type()); }

Array Array::indices() const {
  // TT-NN has few integer types, so models also keep indices in floats.
  return to(b->builder.getI64Type());
}

Array Array::apply(Kind kind) const { return elementwise(*b, kind, value); }

Array Array::apply(Kind kind, Other other) const {
  Type both = common(element(), like(other).element());
  return elementwise(*b, kind, {to(both), like(other).to(both)});
}

Array Array::unless(const Array &condition, Other other) const {
  Type both = common(element(), like(other).element());
  return elementwise(*b, Kind::Where, {condition.truth(), like(other).to(both), to(both)});
}

Array Array::reshape(Ints shape) const {
  needStorable(shape, element());
  need(llvm::product_of(shape) == sizeOf(value), "a tensor that can take the shape ", text(shape),
       ", not one of ", text(this->shape()));
  return {*b, b->reshape(value, shape)};
}

Array Array::split(int64_t dim, Ints sizes) const {
  return reshape(join({shape().take_front(axis(dim)), sizes, shape().drop_front(axis(dim) + 1)}));
}

Array Array::permute(Ints order) const {
  need(std::ssize(order) == rank() && otherDims(rank(), order).empty(), "an order of ", rank(),
       " dimensions, not ", text(order));
  return {*b, b->permute(value, order)};
}

Array Array::swap(int64_t first, int64_t second) const {
  Shape order = otherDims(rank(), {});
  std::swap(order[axis(first)], order[axis(second)]);
  return permute(order);
}

Array Array::broadcast(Ints shape) const {
  needStorable(shape, element());
  auto fits = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  need(rank() <= std::ssize(shape) && llvm::equal(this->shape(), shape.take_back(rank()), fits),
       "a tensor that broadcasts to ", text(shape), ", not one of ", text(this->shape()));
  return {*b, b->broadcast(value, shape)};
}

Array Array::along(const Array &other, int64_t dim) const {
  Shape shape(other.rank(), 1);
  shape[other.axis(dim)] = other.size(dim);
  return reshape(shape);
}

Array Array::slice(int64_t dim, int64_t begin, int64_t end, int64_t step) const {
  int64_t n = size(dim);
  need(step != 0 && step != INT64_MIN, "a step other than ", step);
  begin += begin < 0 ? n : 0;
  end += end < 0 ? n : 0;
  if (step < 0)
    return Array(*b, b->reverse(value, axis(dim)))
        .slice(dim, n - 1 - std::clamp<int64_t>(begin, -1, n - 1),
               n - 1 - std::clamp<int64_t>(end, -1, n - 1), -step);
  Shape begins(rank(), 0), ends(shape()), steps(rank(), 1);
  begins[axis(dim)] = begin = std::clamp<int64_t>(begin, 0, n);
  ends[axis(dim)] = std::clamp(end, begin, n);
  steps[axis(dim)] = step;
  return {*b, b->slice(value, begins, ends, steps)};
}

Array Array::positions(int64_t dim) const {
  return Array(*b, b->iota(size(dim), 0, b->builder.getI32Type())).along(*this, dim);
}

Array Array::take(int64_t dim, const Array &indices) const {
  need(size(dim) > 0, "something to take from");
  Shape sizes(shape()), order;
  sizes[axis(dim)] = 1;
  Array slices(*b, b->gatherSlices(value, Value(indices.indices()), axis(dim), sizes));
  int64_t count = indices.rank();
  slices = slices.split(count + axis(dim), {});
  order = otherDims(slices.rank(), {});
  std::rotate(order.begin(), order.begin() + count, order.begin() + count + axis(dim));
  return slices.permute(order);
}

Array Array::scatter(ArrayRef<Array> starts, Ints dims, const Array &part,
                     std::optional<Kind> kind) const {
  Ints batch = part.shape().drop_back(std::min(rank(), part.rank()));
  need(llvm::equal(part.shape().drop_front(batch.size()), shape(), std::less_equal()),
       "an update that fits in ", text(shape()), ", not one of ", text(part.shape()));
  auto at = llvm::map_to_vector(
      starts, [&](const Array &x) -> Value { return x.indices().broadcast(batch); });
  need(!kind || info(*kind).accepts(*toElementType(element())), "elements that can be combined");
  return {*b, b->scatterSlices(value, at, Value(part.to(element())), dims, [&](ValueRange pair) {
            return ttir::Builder::Values{kind ? b->elementwise(*kind, pair) : pair[1]};
          })[0]};
}

Array Array::reduce(Kind kind, Ints dims) const {
  Shape axes = llvm::map_to_vector(dims, [&](int64_t dim) { return axis(dim); }), kept(shape());
  llvm::sort(axes);
  need(std::ranges::adjacent_find(axes) == axes.end(), "distinct dimensions, not ", text(dims));
  for (int64_t dim : axes)
    kept[dim] = 1;
  return Array(*b, b->reduce(kind, value, axes)).reshape(kept);
}

Array Array::mean(Ints dims) const {
  Array sum = wide().reduce(Kind::Add, dims);
  return sum / (double(sizeOf(value)) / std::max<int64_t>(sizeOf(sum), 1));
}

Array Array::matmul(const Array &other, Type element) const {
  if (rank() == 1)
    return split(0, {1, size(0)}).matmul(other, element).split(other.rank() == 1 ? -1 : -2, {});
  if (other.rank() == 1)
    return matmul(other.split(0, {other.size(0), 1}), element).split(-1, {});
  need(size(-1) == other.size(-2), "matrices that can be multiplied, not ", text(shape()), " and ",
       text(other.shape()));
  // One matrix on the right serves every batch without being repeated.
  if (other.rank() == 2)
    return {*b, b->dot(value, other, {}, rank() - 1, {}, int64_t{0}, element)};
  int64_t count = std::max(rank(), other.rank()) - 2;
  Shape batch = withRank(shape().drop_back(2), count);
  for (auto [mine, theirs] : llvm::zip(batch, withRank(other.shape().drop_back(2), count)))
    mine = mine == 1 ? theirs : mine;
  auto whole = [&](const Array &x) { return x.broadcast(join({batch, x.shape().take_back(2)})); };
  Shape dims = otherDims(count, {});
  return {*b, b->dot(whole(*this), whole(other), dims, count + 1, dims, count, element)};
}

} // namespace tenon::ttmlir

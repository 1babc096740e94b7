#include "compiler/frontends/onnx/rules/Common.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {

Tensor widen(Tensor x) {
  Tensor unrounded = static_cast<Converter &>(x.builder()).unrounded.lookup(x);
  return unrounded ? unrounded : isFloat(x) ? x.atLeastF32() : x;
}

Tensor floatsOf(Tensor x) {
  need(isFloat(x), "floats, not ", x.element());
  return widen(x);
}

Tensor splitHeads(Tensor x, int64_t heads) {
  return x.expectRank(3).unflatten(2, {heads, x.size(2) / heads}).transpose(1, 2);
}

Dims axesOf(int64_t rank, Ints axes) {
  Dims dims;
  for (int64_t axis : axes) {
    need(-rank <= axis && axis < rank, "axes among ", rank, " dimensions, not ", axes);
    int64_t dim = axis < 0 ? axis + rank : axis;
    need(!llvm::is_contained(dims, dim), "distinct axes, not ", axes);
    dims.push_back(dim);
  }
  return dims;
}

Tensor concatenate(ArrayRef<Tensor> tensors, int64_t dim) {
  need(!tensors.empty(), "an input");
  Tensor first = tensors.front();
  for (Tensor other : tensors)
    need(other.element() == first.element(), "inputs of one element type");
  need(demandConcatenable(asValues(tensors), first.axis(dim)),
       "inputs that differ only along the axis, not ", first.shape(), " and ",
       tensors.back().shape());
  return first.builder().concat(asValues(tensors), first.axis(dim));
}

Tensor stack(ArrayRef<Tensor> tensors, int64_t dim) {
  return concatenate(llvm::map_to_vector(tensors, [&](Tensor x) { return x.unsqueeze(dim); }), dim);
}

Tensor padDim(Tensor x, int64_t dim, Size before, Size after, Tensor filler) {
  Shape low(x.rank(), 0), high = low;
  low[x.axis(dim)] = before;
  high[x.axis(dim)] = after;
  need(before + x.size(dim) + after >= 0, "less to be cut off");
  return x.builder().pad(x, low, high, filler);
}

Tensor withSize(Tensor x, int64_t dim, Size size) {
  Size own = x.size(dim);
  need(demand(size <= own) && demand(own <= size), "the size ", size, " in the shape ", x.shape());
  return x.builder().sliceDim(x, x.axis(dim), 0, size);
}

Tensor nonEmpty(Converter &b, Tensor x, int64_t dim) {
  Size size = x.size(dim);
  // Padding costs time, and inputs are seldom empty.
  if (!isComputed(size) && b.assume(size >= 1))
    return x;
  return padDim(x, dim, 0, max(size, 1) - size);
}

Tensor checkedIndices(Converter &b, Tensor indices, Size size) {
  need(indices.element().isInteger(), "integers as indices, not ", indices.element());
  Tensor index = indices.toIndex(), limit = b.number(size);
  b.check((index >= -limit) & (index < limit), "has the index {0}, but the dimension has size {1}",
          {index, limit});
  return where(index < 0, index + limit, index);
}

/// In the very steps that SizeArithmetic.cpp knows it by.
Tensor floorRemainder(Tensor dividend, Tensor divisor) {
  Tensor remainder = fmod(dividend, divisor);
  Tensor signsDiffer = notEqual(remainder < 0, divisor < 0);
  return where(signsDiffer & notEqual(remainder, 0), remainder + divisor, remainder);
}

Tensors asTensors(Converter &b, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return Tensor(b, value); });
}

Tensors repeat(Converter &b, Tensor count, ArrayRef<Tensor> state,
               function_ref<Tensors(Tensor, const Tensors &)> step) {
  auto goesOn = [&](ValueRange now) { return asValues(Tensor(b, now.back()) < count); };
  auto advance = [&](ValueRange now) {
    Tensor number(b, now.back());
    Tensors next = step(number, asTensors(b, now.drop_back()));
    need(TypeRange(asValues(next)) == TypeRange(now.drop_back()), "a state that keeps its types");
    next.push_back(number + 1);
    return asValues(next);
  };
  ttir::Builder::Values first = asValues(state);
  first.push_back(b.number(0));
  return asTensors(b, ValueRange(b.whileLoop(first, goesOn, advance)).drop_back());
}

Tensor emptyRows(Converter &b, Size count, const Shape &row, Type element) {
  return b.scalar(element, 0).broadcastTo(join({max(count, 1), row}));
}

} // namespace tenon::onnx

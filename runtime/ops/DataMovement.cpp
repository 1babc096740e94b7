#include "runtime/ops/DataMovement.h"

#include "base/Elements.h"
#include "base/Strided.h"

namespace tenon::runtime {
namespace {

/// Fails if one of `dims` is repeated or out of range.
void requireDistinctDims(int64_t rank, const Dims &dims) { otherDims(rank, dims); }

/// `output[i...] = input[first + i * strides ...]`
Routine prepareView(const Signature &signature, int64_t first, const Dims &strides) {
  const auto &[type, shape] = signature.output();
  require(strides.size() == shape.size(), "the output has the wrong rank");
  requireInside(first, shape, strides, signature.inputs[0].size());
  return [=, type = type, copy = StridedCopy(type, shape, strides, denseStrides(shape))](
             void *const *buffers) { copy(elementAt(buffers[0], type, first), buffers[1]); };
}

Routine prepareView(const fb::DataMovementOp &op, const Signature &signature) {
  signature.expect(1);
  signature.expectOneElementType();
  const TensorType &input = signature.inputs[0], &output = signature.output();
  int64_t rank = input.rank(), first = 0;
  Dims dense = denseStrides(input.shape), strides;
  auto addSteps = [&](const flatbuffers::Vector<int64_t> *list) {
    Dims steps = readDims(list, rank);
    require(output.rank() >= std::ssize(strides) + rank, "the output has the wrong rank");
    for (int64_t dim = 0; dim < rank; ++dim)
      strides.push_back(stepped(dense[dim], steps[dim], output.shape[strides.size()]));
  };

  if (const auto *permute = op.params_as_PermuteOpParams()) {
    Dims permutation = readDims(permute->permutation(), rank);
    requireDistinctDims(rank, permutation);
    for (int64_t dim : permutation)
      strides.push_back(dense[dim]);
  } else if (op.params_as_BroadcastOpParams()) {
    strides = broadcastStrides(input.shape, output.shape);
  } else if (const auto *slice = op.params_as_SliceOpParams()) {
    Dims begins = readDims(slice->begins(), rank);
    for (int64_t dim = 0; dim < rank; ++dim) {
      require(begins[dim] >= 0 && begins[dim] < input.shape[dim], "a slice begins outside");
      first += begins[dim] * dense[dim];
    }
    addSteps(slice->steps());
  } else if (const auto *reverse = op.params_as_ReverseOpParams()) {
    Dims dims = readDims(reverse->dims());
    requireDistinctDims(rank, dims);
    strides = dense;
    for (int64_t dim : dims) {
      first += (input.shape[dim] - 1) * dense[dim];
      strides[dim] = -dense[dim];
    }
  } else if (const auto *windows = op.params_as_WindowsOpParams()) {
    addSteps(windows->strides());
    addSteps(windows->dilations());
  } else {
    fail("data movement op ", int(op.params_type()), " is unknown to this Tenon");
  }
  return prepareView(signature, first, strides);
}

Routine prepareCopy(const Signature &signature) {
  signature.expect(1);
  size_t bytes = signature.output().bytes();
  require(signature.inputs[0].bytes() == bytes, "the sizes differ");
  return [=](void *const *buffers) { std::memmove(buffers[1], buffers[0], bytes); };
}

Routine prepareConcat(int64_t dim, const Signature &signature) {
  signature.expectOneElementType();
  const TensorType &output = signature.output();
  requireDistinctDims(output.rank(), {dim});
  Dims strides = denseStrides(output.shape);
  std::vector<std::pair<StridedCopy, int64_t>> parts;
  int64_t filled = 0;
  for (TensorType part : signature.inputs) {
    require(part.rank() == output.rank(), "the ranks differ");
    parts.emplace_back(StridedCopy(part.element, part.shape, denseStrides(part.shape), strides),
                       filled * strides[dim]);
    filled += part.shape[dim];
    // Apart from `dim`, a part has the output's type.
    part.shape[dim] = output.shape[dim];
    require(part == output && filled <= output.shape[dim], "the inputs do not fit the output");
  }
  require(filled == output.shape[dim], "the inputs do not fill the output");
  return [parts, type = output.element](void *const *buffers) {
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i].first(buffers[i], elementAt(buffers[parts.size()], type, parts[i].second));
  };
}

Routine prepareGather(const Dims &dims, const Signature &signature) {
  signature.expect(1 + dims.size());
  const TensorType &source = signature.inputs[0], &output = signature.output();
  requireDistinctDims(source.rank(), dims);
  require(output.element == source.element && output.rank() >= source.rank(),
          "the output has the wrong type");
  Dims sizes(output.shape.end() - source.rank(), output.shape.end());
  require(std::ranges::equal(sizes, source.shape, std::less_equal()), "a slice is too large");
  int64_t sliceSize = product(sizes), count = output.size() / sliceSize;

  struct Start {
    ElementType type;
    uint64_t last;
    int64_t stride;
  };
  std::vector<Start> starts;
  Dims strides = denseStrides(source.shape);
  for (int64_t dim : dims) {
    const TensorType &type = signature.inputs[1 + starts.size()];
    require(isIntegral(type.element) && type.size() == count, "the starts have the wrong type");
    starts.push_back({type.element, uint64_t(source.shape[dim] - sizes[dim]), strides[dim]});
  }
  StridedCopy copy(source.element, sizes, strides, denseStrides(sizes));
  return [=, type = source.element](void *const *buffers) {
    for (int64_t i = 0; i < count; ++i) {
      int64_t first = 0;
      for (size_t k = 0; k < starts.size(); ++k) {
        const Start &start = starts[k];
        auto value = load<int64_t>(start.type, elementAt(buffers[1 + k], start.type, i));
        if (value > 0 || !info(start.type).isSigned())
          first += std::min<uint64_t>(value, start.last) * start.stride;
      }
      copy(elementAt(buffers[0], type, first),
           elementAt(buffers[1 + starts.size()], type, i * sliceSize));
    }
  };
}

Routine prepareEmbedding(const Signature &signature) {
  signature.expect(2);
  const TensorType &rows = signature.inputs[0], &table = signature.inputs[1];
  require(table.rank() == 2, "the table must have rank 2");
  TensorType slices{signature.output().element, {rows.size(), 1, table.shape[1]}};
  require(slices.size() == signature.output().size(), "the output has the wrong size");
  return [gather = prepareGather({0}, {{table, rows}, {slices}})](void *const *buffers) {
    gather(std::array{buffers[1], buffers[0], buffers[2]}.data());
  };
}

Routine prepareArange(const fb::ArangeOpParams &params, const Signature &signature) {
  signature.expect(0);
  const TensorType &output = signature.output();
  requireDistinctDims(output.rank(), {params.dim()});
  uint64_t start = params.start(), step = params.step();
  int64_t stride = denseStrides(output.shape)[params.dim()], size = output.shape[params.dim()];
  return [=, type = output.element, total = output.size()](void *const *buffers) {
    int64_t values[chunkSize];
    for (int64_t at = 0; at < total; at += chunkSize) {
      int64_t count = std::min(chunkSize, total - at);
      for (int64_t i = 0; i < count; ++i)
        values[i] = int64_t(start + step * ((at + i) / stride % size));
      narrow(values, count, type, elementAt(buffers[0], type, at));
    }
  };
}

} // namespace

TensorType padded(TensorType type, const Dims &padding) {
  for (size_t i = 0; i < padding.size(); ++i)
    type.shape[i / 2] += product({&padding[i], 1});
  product(type.shape);
  return type;
}

Routine preparePad(const TensorType &input, const Dims &padding, fb::Scalar value) {
  TensorType output = padded(input, padding);
  ElementType type = input.element;
  Dims strides = denseStrides(output.shape), none(input.rank(), 0), box = output.shape;
  // Each dimension adds two slabs, which span only the interior of the dimensions before it.
  std::vector<std::pair<StridedCopy, int64_t>> slabs;
  int64_t first = 0;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    int64_t low = padding[2 * dim];
    for (auto [begin, size] :
         {std::pair{int64_t{0}, low}, std::pair{low + input.shape[dim], padding[2 * dim + 1]}}) {
      box[dim] = size;
      if (product(box))
        slabs.emplace_back(StridedCopy(type, box, none, strides), first + begin * strides[dim]);
    }
    box[dim] = input.shape[dim];
    first += low * strides[dim];
  }
  StridedCopy interior(type, input.shape, denseStrides(input.shape), strides);
  return [=](void *const *buffers) {
    for (const auto &[fill, start] : slabs)
      fill(&value, elementAt(buffers[1], type, start));
    interior(buffers[0], elementAt(buffers[1], type, first));
  };
}

ImageWindows::ImageWindows(const TensorType &image, const TensorType &output, const Dims &kernel,
                           const Dims &stride, const Dims &dilation, const Dims &padding,
                           fb::Scalar value) {
  require(image.rank() == 4 && output.rank() == 4 && image.shape[0] == output.shape[0],
          "the input and the output must be NHWC, with one batch size");
  Dims counts(8, 0);
  for (int axis : {0, 1}) {
    require(stride[axis] > 0 && dilation[axis] > 0 && kernel[axis] >= 0 && padding[axis] >= 0,
            "a stride, dilation, window or padding is out of range");
    __int128 missing = __int128(output.shape[1 + axis] - 1) * stride[axis] +
                       __int128(kernel[axis] - 1) * dilation[axis] + 1 - padding[axis] -
                       image.shape[1 + axis];
    counts[2 + 2 * axis] = padding[axis];
    counts[3 + 2 * axis] = int64_t(std::clamp<__int128>(missing, 0, mostBytes));
  }
  TensorType type = padded(image, counts);
  Dims strides = denseStrides(type.shape);
  for (int axis : {0, 1}) {
    positionStrides[axis] = stepped(strides[1 + axis], stride[axis], output.shape[1 + axis]);
    tapStrides[axis] = stepped(strides[1 + axis], dilation[axis], kernel[axis]);
  }
  batchStride = strides[0];
  if (type != image) {
    paddedBytes = type.bytes();
    padRoutine = preparePad(image, counts, value);
  }
}

Buffer ImageWindows::pad(void *image) const {
  if (!padRoutine)
    return Buffer::borrow(image, 0);
  Buffer result = Buffer::allocate(paddedBytes);
  padRoutine(std::array<void *, 2>{image, result.data()}.data());
  return result;
}

Routine prepare(const fb::DataMovementOp &op, const Signature &signature) {
  if (op.params_as_CopyOpParams())
    return prepareCopy(signature);
  if (const auto *pad = op.params_as_PadOpParams()) {
    signature.expect(1);
    Dims padding = readDims(pad->padding(), 2 * signature.inputs[0].rank());
    require(padded(signature.inputs[0], padding) == signature.output(),
            "the output has the wrong type");
    return preparePad(signature.inputs[0], padding, *pad->value());
  }
  if (const auto *concat = op.params_as_ConcatOpParams())
    return prepareConcat(concat->dim(), signature);
  if (const auto *gather = op.params_as_GatherSlicesOpParams())
    return prepareGather(readDims(gather->dims()), signature);
  if (op.params_as_EmbeddingOpParams())
    return prepareEmbedding(signature);
  if (const auto *arange = op.params_as_ArangeOpParams())
    return prepareArange(*arange, signature);
  return prepareView(op, signature);
}

} // namespace tenon::runtime

#include "runtime/ops/DataMovement.h"
#include "runtime/ops/Reduction.h"

namespace tenon::runtime {

Routine prepare(const fb::PoolingOp &op, const Signature &signature) {
  signature.expect(1);
  signature.expectOneElementType();
  const TensorType &image = signature.inputs[0], &output = signature.output();
  Dims kernel = readDims(op.kernel(), 2);
  ImageWindows windows(image, output, kernel, readDims(op.stride(), 2), readDims(op.dilation(), 2),
                       readDims(op.padding(), 4), identityOf(op.combiner(), image.element));
  signature.workspaceBytes = windows.paddedBytes;
  const Dims &shape = output.shape;
  require(shape[3] == image.shape[3], "the channels differ");
  Routine fold =
      prepareFold(op.combiner(), image.element,
                  {{shape[0], {windows.batchStride}},
                   {shape[1], {windows.positionStrides[0]}},
                   {shape[2], {windows.positionStrides[1]}},
                   {shape[3], {1}}},
                  {{kernel[0], {windows.tapStrides[0]}}, {kernel[1], {windows.tapStrides[1]}}});
  return [=](void *const *buffers) {
    Buffer source = windows.pad(buffers[0]);
    fold(std::array<void *, 2>{source.data(), buffers[1]}.data());
  };
}

} // namespace tenon::runtime

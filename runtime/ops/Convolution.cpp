#include "runtime/ops/DataMovement.h"
#include "runtime/ops/Eltwise.h"
#include "runtime/ops/Matmul.h"

namespace tenon::runtime {

Routine prepare(const fb::ConvolutionOp &op, const Signature &signature) {
  bool biased = signature.inputs.size() == 3;
  signature.expect(biased ? 3 : 2);
  const TensorType &image = signature.inputs[0], &weights = signature.inputs[1];
  const TensorType &output = signature.output();
  require(weights.rank() == 4, "the weights must be OIHW");
  const Dims &filter = weights.shape, &shape = output.shape;
  ImageWindows windows(image, output, {filter[2], filter[3]}, readDims(op.stride(), 2),
                       readDims(op.dilation(), 2), readDims(op.padding(), 4), {});
  signature.workspaceBytes = windows.paddedBytes;
  int64_t groups = op.groups(), inputs = filter[1];
  require(groups > 0 && filter[0] == shape[3] && filter[0] % groups == 0 &&
              product(std::array{groups, inputs}) == image.shape[3],
          "the channels do not match the weights and the groups");
  int64_t outputs = filter[0] / groups;

  Dims inFilter = denseStrides(filter), inOutput = denseStrides(shape);
  Routine contract =
      prepareContraction({.batch = {{groups, {inputs, outputs * inFilter[0], outputs}}},
                          .rows = {{shape[0], {windows.batchStride, 0, inOutput[0]}},
                                   {shape[1], {windows.positionStrides[0], 0, inOutput[1]}},
                                   {shape[2], {windows.positionStrides[1], 0, inOutput[2]}}},
                          .columns = {{outputs, {0, inFilter[0], 1}}},
                          .depth = {{inputs, {1, inFilter[1]}},
                                    {filter[2], {windows.tapStrides[0], inFilter[2]}},
                                    {filter[3], {windows.tapStrides[1], 1}}}},
                         image.element, weights.element, output.element);

  Routine addBias;
  if (biased) {
    TensorType bias{signature.inputs[2].element, {signature.inputs[2].size()}};
    addBias = prepareEltwise(EltwiseOpType::Add, {{output, bias}, {output}});
  }
  return [=](void *const *buffers) {
    void *result = buffers[biased ? 3 : 2];
    Buffer source = windows.pad(buffers[0]);
    contract(std::array<void *, 3>{source.data(), buffers[1], result}.data());
    if (biased)
      addBias(std::array{result, buffers[2], result}.data());
  };
}

} // namespace tenon::runtime

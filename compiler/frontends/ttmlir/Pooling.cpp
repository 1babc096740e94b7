// Pooling and upsampling of NHWC images.
#include "compiler/ttir/build/Pooling.h"
#include "compiler/frontends/ttmlir/Rule.h"
#include "compiler/ttir/build/Resize.h"

namespace tenon::ttmlir {
namespace {

Results averagePool(const Source &op) {
  bool countsPadding = op.integer("count_include_pad", 1);
  return ttir::averagePool(poolOf(op), ttir::CountPadding(countsPadding));
}

Results globalAveragePool(const Source &op) {
  return op.operand(0).expectRank(4).atLeastF32().mean({1, 2});
}

Results maxPool(const Source &op) { return ttir::maxPool(poolOf(op)); }

Results maxPoolWithIndices(const Source &op) {
  auto [values, indices] = ttir::maxPoolWithIndices(poolOf(op));
  return {values, indices};
}

Results upsample(const Source &op) {
  Dims factors = windowSizes(op, "scale_factor", 2, 1);
  bool isNearest = op.choice("mode", {"nearest", "bilinear"}) == "nearest";
  Tensor x = op.operand(0).expectRank(4);
  for (int64_t dim : {1, 2}) {
    int64_t factor = factors[dim - 1];
    need(x.staticSize(dim) <= INT64_MAX / factor, "a smaller `scale_factor`");
    int64_t size = x.staticSize(dim) * factor;
    x = isNearest ? resizeNearest(x, dim, size) : resizeLinear(x, dim, size);
  }
  return x;
}

} // namespace

ttir::PoolArguments poolOf(const Source &op) {
  return {.input = op.operand(0),
          .window = {.kernel = windowSizes(op, "kernel", 2, 1),
                     .stride = windowSizes(op, "stride", 2, 1),
                     .dilation = windowSizes(op, "dilation", 2, 1),
                     .padding = windowSizes(op, "padding", 4, 0)},
          .ceilMode = op.integer("ceil_mode") != 0};
}

Rules poolingRules() {
  return {
      {"avg_pool2d", averagePool}, {"global_avg_pool2d", globalAveragePool},
      {"max_pool2d", maxPool},     {"max_pool2d_with_indices", maxPoolWithIndices},
      {"upsample2d", upsample},
  };
}

} // namespace tenon::ttmlir

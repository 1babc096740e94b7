// `tenon-formula NAME TYPE...` prints a model that applies one of the shared formulas to arguments
// of those types. It reaches the forms of them that no front end's op has, and as a new front end
// would: with a builder that promotes no types.
#include "compiler/ttir/build/Attention.h"
#include "compiler/ttir/build/Normalization.h"
#include "compiler/ttir/build/Pooling.h"
#include "compiler/ttir/build/Resize.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace tenon;
using namespace tenon::ttir;

namespace {

using Arguments = llvm::ArrayRef<Tensor>;

/// The same along each spatial dimension.
PoolArguments pool(Tensor x) {
  int64_t rank = x.rank() - 2;
  return {.input = x,
          .window = {.kernel = Dims(rank, 3),
                     .stride = Dims(rank, 2),
                     .dilation = Dims(rank, 1),
                     .padding = Dims(2 * rank, 1)},
          .ceilMode = true};
}

const llvm::StringMap<Tensor (*)(Arguments)> formulas = {
    {"add", [](Arguments x) { return x[0] + x[1]; }},
    {"log_softmax", [](Arguments x) { return logSoftmax(x[0], -1); }},
    {"layer_norm",
     [](Arguments x) {
       return layerNorm({.input = x[0], .weight = x[1], .bias = x[2], .dims = -1, .epsilon = 1e-5});
     }},
    {"batch_norm",
     [](Arguments x) {
       return batchNorm({.input = x[0],
                         .statistics = {.mean = x[1], .variance = x[2]},
                         .channelDim = 1,
                         .epsilon = 1e-5});
     }},
    {"max_pool", [](Arguments x) { return maxPool(pool(x[0])); }},
    {"max_pool_indices", [](Arguments x) { return maxPoolWithIndices(pool(x[0])).indices; }},
    {"average_pool", [](Arguments x) { return averagePool(pool(x[0]), CountPadding::No); }},
    {"padded_average_pool", [](Arguments x) { return averagePool(pool(x[0]), CountPadding::Yes); }},
    {"resize_nearest", [](Arguments x) { return resizeNearest(x[0], -1, 7); }},
    {"resize_linear", [](Arguments x) { return resizeLinear(x[0], -1, 7); }},
    {"causal_attention",
     [](Arguments x) {
       Tensor hidden = keyPositions(x[1]) > x[0].indicesAlong(2);
       return attention(
           {.query = x[0], .key = x[1], .value = x[2], .mask = x[3], .hidden = hidden});
     }},
};

} // namespace

int main(int argc, char **argv) {
  mlir::MLIRContext context;
  context.loadDialect<TTIRDialect, mlir::func::FuncDialect>();
  mlir::OpBuilder builder(&context);
  Builder b(builder, builder.getUnknownLoc());

  llvm::SmallVector<mlir::Type> types;
  for (const char *text : llvm::ArrayRef(argv + 2, argv + argc))
    types.push_back(mlir::parseType(text, &context));
  mlir::OwningOpRef function =
      mlir::func::FuncOp::create(b.location, "main", builder.getFunctionType(types, {}));
  builder.setInsertionPointToStart(function->addEntryBlock());
  llvm::SmallVector<Tensor> arguments;
  for (mlir::Value argument : function->getArguments())
    arguments.emplace_back(b, argument);

  Lowered results = tryBuild(*function, [&] { return formulas.at(argv[1])(arguments); });
  if (!results)
    return 1;
  mlir::func::ReturnOp::create(builder, b.location, *results);
  function->setType(builder.getFunctionType(types, mlir::TypeRange(*results)));
  function->print(llvm::outs());
}

#include "runtime/Commands.h"

namespace tenon::runtime {
namespace {

double operationsOf(const Program &program, const fb::Command &command) {
  if (const fb::KernelOp *kernel = command.op_as_KernelOp())
    return double(program.resolve(kernel->operations()));
  if (command.inputs()->size() == 0 || command.outputs()->size() == 0)
    return 0;
  TensorType first = program.tensor(command.inputs()->Get(0)).type;
  auto results = double(program.tensor(command.outputs()->Get(0)).type.size());
  if (results == 0)
    return 0;
  if (const fb::MatmulOp *product = command.op_as_MatmulOp()) {
    for (int64_t dim : *product->contract_lhs())
      results *= double(first.shape[dim]);
    return 2 * results;
  }
  if (command.op_as_ConvolutionOp()) {
    TensorType weights = program.tensor(command.inputs()->Get(1)).type;
    return 2 * results * double(weights.size()) / double(weights.shape[0]);
  }
  if (command.op_as_ReductionOp())
    return double(first.size());
  return command.op_as_EltwiseOp() ? results : 0;
}

} // namespace

std::string nameOf(const fb::Command &command) {
  const fb::KernelOp *kernel = command.op_as_KernelOp();
  return kernel ? kernel->symbol()->str() : fb::EnumNameOp(command.op_type());
}

std::string opsOf(const fb::Command &command) {
  if (const auto *kernel = command.op_as_KernelOp())
    return flatbuffers::GetString(kernel->ops());
  if (const auto *eltwise = command.op_as_EltwiseOp())
    return fb::EnumNameEltwiseOpType(eltwise->type());
  if (const auto *movement = command.op_as_DataMovementOp()) {
    std::string params = fb::EnumNameDataMovementOpParams(movement->params_type());
    return params.substr(0, params.find("OpParams"));
  }
  if (const auto *reduction = command.op_as_ReductionOp())
    return fb::EnumNameEltwiseOpType(reduction->combiner());
  if (const auto *pooling = command.op_as_PoolingOp())
    return fb::EnumNameEltwiseOpType(pooling->combiner());
  if (const auto *collective = command.op_as_CollectiveOp())
    return fb::EnumNameCollectiveOpType(collective->type());
  if (const auto *composite = command.op_as_CompositeOp())
    return fb::EnumNameCompositeOpType(composite->type());
  if (const auto *callback = command.op_as_CallbackOp())
    return callback->label()->str();
  const auto *algebra = command.op_as_LinearAlgebraOp();
  return algebra ? fb::EnumNameLinearAlgebraOpType(algebra->type()) : "";
}

Work workOf(const Program &program, const fb::Command &command) {
  Work work{.operations = operationsOf(program, command)};
  for (const auto *numbers : {command.inputs(), command.outputs()})
    for (uint32_t number : *numbers)
      work.bytes += double(program.tensor(number).type.bytes());
  return work;
}

std::vector<const fb::Block *> blocksOf(const fb::Command &command) {
  if (const fb::WhileOp *loop = command.op_as_WhileOp())
    return {loop->condition(), loop->body()};
  if (const fb::CompositeOp *composite = command.op_as_CompositeOp())
    return {composite->body()};
  const fb::CaseOp *choice = command.op_as_CaseOp();
  if (!choice)
    return {};
  require(choice->branches()->size() > 0, "a CaseOp has no branch");
  return {choice->branches()->begin(), choice->branches()->end()};
}

void forEachComputation(const fb::Block &block,
                        const std::function<void(const fb::Command &)> &visit) {
  for (const fb::Command *command : *block.commands()) {
    std::vector<const fb::Block *> blocks = blocksOf(*command);
    if (blocks.empty())
      visit(*command);
    for (const fb::Block *inner : blocks)
      forEachComputation(*inner, visit);
  }
}

void requireSavable(const Program &program) {
  forEachComputation(*program.flatbuffer().body(), [](const fb::Command &command) {
    if (command.op_as_CallbackOp())
      fail("cannot save a program that calls back into Python: it has ", opsOf(command), " at ",
           flatbuffers::GetString(command.location()));
  });
}

} // namespace tenon::runtime

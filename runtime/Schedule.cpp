#include "runtime/Schedule.h"

#include "base/Elements.h"
#include "format/Collectives.h"
#include "runtime/Commands.h"

namespace tenon::runtime {
namespace {

/// Of a library op.
constexpr size_t mostOutputs = 8;

bool overlap(const Operand &a, const Operand &b) {
  bool isSameMemory = a.space == b.space && (a.space == fb::Space::Arena || a.index == b.index);
  uint64_t laterBegin = std::max(a.offset, b.offset);
  uint64_t earlierEnd = std::min(a.offset + a.bytes, b.offset + b.bytes);
  return isSameMemory && laterBegin < earlierEnd;
}

/// An op may trust what it has written, such as a pivot, only if nothing else can change it.
void requireApart(const fb::Command &command, const Signature &signature,
                  std::span<const Operand> operands) {
  const fb::DataMovementOp *movement = command.op_as_DataMovementOp();
  bool isCopy = movement && movement->params_as_CopyOpParams();
  if (isCopy || command.op_as_ObserveOp() || command.op_as_CallbackOp())
    return;
  require(signature.outputs.size() <= mostOutputs, "it has too many outputs");
  bool isElementwise = command.op_type() == fb::Op::EltwiseOp;
  for (size_t number = signature.inputs.size(); number < operands.size(); ++number) {
    const Operand &output = operands[number];
    for (const Operand &other : operands.first(number)) {
      bool isInPlace =
          isElementwise && output.offset == other.offset && output.bytes == other.bytes;
      require(isInPlace || !overlap(output, other), "an output overlaps another operand");
    }
  }
}

ElementType selectorTypeOf(const Signature &signature) {
  const std::vector<TensorType> &inputs = signature.inputs;
  bool isScalar = inputs.size() == 1 && inputs[0].size() == 1;
  require(isScalar && isIntegral(inputs[0].element), "the input must be a single bool or integer");
  return inputs[0].element;
}

class Scheduler {
public:
  Scheduler(const fb::Program &program, const Sizes &sizes, std::span<const Input> inputs,
            std::span<const Result> results)
      : program(program), sizes(sizes), inputs(inputs), results(results) {
    schedule.arenaBytes = sizes(int64_t(program.arena_bytes()));
  }

  Operand locate(const fb::Tensor &tensor) const { return locate(tensor, sizes.typeOf(tensor)); }

  Schedule run() && {
    require(schedule.arenaBytes < mostBytes, "the arena is larger than any memory");
    schedule.body = stepsOf(*program.body());
    return std::move(schedule);
  }

private:
  Steps stepsOf(const fb::Block &block) {
    Steps steps;
    for (const fb::Command *command : *block.commands()) {
      steps.push_back(stepOf(*command));
      for (const fb::Block *inner : blocksOf(*command))
        steps.back().blocks.push_back(stepsOf(*inner));
    }
    return steps;
  }

  /// Without its blocks. An error names the command.
  Step stepOf(const fb::Command &command) {
    Step step;
    step.command = &command;
    step.op = command.op_type();
    step.firstOperand = schedule.operands.size();
    try {
      Signature signature = addOperands(command);
      if (const fb::KernelOp *call = command.op_as_KernelOp())
        prepareKernel(step, *call, signature);
      else if (step.op == fb::Op::WhileOp || step.op == fb::Op::CaseOp)
        step.selectorType = selectorTypeOf(signature);
      else if (step.op == fb::Op::CompositeOp)
        require(signature.outputs.size() == 1, "it needs one output");
      else
        prepareLibraryOp(step, signature);
    } catch (const Error &error) {
      std::string location = flatbuffers::GetString(command.location());
      fail(fb::EnumNameOp(step.op), location.empty() ? "" : " from ", location, ": ", error.what());
    }
    return step;
  }

  void prepareKernel(Step &step, const fb::KernelOp &call, const Signature &signature) {
    // Each thread has its own, and there are at most 1024 threads.
    constexpr uint64_t mostScratchBytes = mostBytes / 1024;
    require(program.native(), "the file has no native library");
    step.symbol = call.symbol()->c_str();
    step.tasks = sizes(call.tasks());
    size_t scratchBytes = sizes(int64_t(call.scratch_bytes()));
    require(step.tasks >= 0 && step.tasks <= mostTasks, "the task count is out of range");
    // An empty tensor may have any number of rows, which the kernel would count through.
    if (std::ranges::all_of(signature.outputs,
                            [](const TensorType &type) { return type.bytes() == 0; }))
      step.tasks = 0;
    require(scratchBytes < mostScratchBytes, "the scratch is larger than any memory");
    schedule.scratchBytes = std::max(schedule.scratchBytes, scratchBytes);
    if (program.symbols()) {
      schedule.symbols.push_back(schedule.operands.size());
      schedule.operands.push_back({fb::Space::Arena, 0, 0, 0});
    }
  }

  void prepareLibraryOp(Step &step, const Signature &signature) {
    step.routine = prepare(*step.command, signature);
    requireApart(*step.command, signature, std::span(schedule.operands).subspan(step.firstOperand));
    schedule.workspaceBytes = std::max(schedule.workspaceBytes, signature.workspaceBytes);
  }

  Signature addOperands(const fb::Command &command) {
    Signature signature;
    signature.ranks = int(program.ranks());
    for (uint32_t number : *command.inputs())
      signature.inputs.push_back(addOperand(number));
    for (uint32_t number : *command.outputs()) {
      signature.outputs.push_back(addOperand(number));
      require(isWritable(schedule.operands.back()),
              "an output is a weight, or an input that is not donated");
    }
    return signature;
  }

  /// Gives the type of the tensor with this number.
  TensorType addOperand(uint32_t number) {
    require(number < program.tensors()->size(), "a tensor does not exist");
    // Only shared lists could name more operands than the file has bytes, and so exhaust memory.
    require(schedule.operands.size() < program.weights_offset(),
            "commands share their lists of tensors");
    const fb::Tensor &tensor = *program.tensors()->Get(number);
    TensorType type = sizes.typeOf(tensor);
    Operand operand = locate(tensor, type);
    if (operand.isExternal())
      schedule.external.push_back(schedule.operands.size());
    schedule.operands.push_back(operand);
    return type;
  }

  Operand locate(const fb::Tensor &tensor, const TensorType &type) const {
    uint64_t offset = sizes(int64_t(tensor.offset()));
    Operand operand{tensor.space(), tensor.index(), offset, type.bytes()};
    if (operand.space == fb::Space::Result) {
      require(operand.index < results.size(), "a tensor lies in a result that does not exist");
      if (int input = results[operand.index].inInput; input >= 0) {
        operand.space = fb::Space::Input;
        operand.index = input;
      }
    }
    uint64_t extent = bytesOfSpace(operand);
    if (operand.offset > extent || operand.bytes > extent - operand.offset)
      fail("a ", type.str(), " at offset ", operand.offset, " overruns the ", extent,
           " bytes of its space, ", fb::EnumNameSpace(operand.space));
    require(operand.offset % alignmentOf(type.element) == 0, "a tensor is misaligned");
    return operand;
  }

  uint64_t bytesOfSpace(const Operand &operand) const {
    switch (operand.space) {
    case fb::Space::Arena:
      return schedule.arenaBytes;
    case fb::Space::Weights:
      return program.weights_bytes();
    case fb::Space::Input:
      require(operand.index < inputs.size(), "a tensor lies in an input that does not exist");
      return inputs[operand.index].type.bytes();
    case fb::Space::Result:
      return results[operand.index].type.bytes();
    default:
      fail("a tensor lies in an unknown space");
    }
  }

  bool isWritable(const Operand &operand) const {
    if (operand.space == fb::Space::Input)
      return inputs[operand.index].donated;
    return operand.space != fb::Space::Weights;
  }

  const fb::Program &program;
  const Sizes &sizes;
  std::span<const Input> inputs;
  std::span<const Result> results;
  Schedule schedule;
};

/// Counts the operands, which shared lists could make more than the file has bytes.
void verifyReferences(const fb::Program &program, const fb::Block &block, uint64_t &operands) {
  for (const fb::Command *command : *block.commands()) {
    for (const auto *numbers : {command->inputs(), command->outputs()})
      for (uint32_t number : *numbers) {
        require(number < program.tensors()->size(), "a tensor does not exist");
        require(++operands < program.weights_offset(), "commands share their lists of tensors");
      }
    for (const fb::Block *inner : blocksOf(*command)) {
      require(command->op_as_CompositeOp() || command->inputs()->size() == 1,
              "a loop or a branch needs one input");
      verifyReferences(program, *inner, operands);
    }
  }
}

} // namespace

void verifyReferences(const fb::Program &program) {
  for (const fb::Tensor *tensor : *program.tensors()) {
    portOf(program, storedTypeOf(*tensor));
    require(tensor->space() <= fb::Space::MAX, "a tensor lies in an unknown space");
    require(tensor->space() != fb::Space::Input || tensor->index() < program.inputs()->size(),
            "a tensor lies in an input that does not exist");
  }
  uint64_t operands = 0;
  verifyReferences(program, *program.body(), operands);
}

Schedule makeSchedule(const fb::Program &program, const Sizes &sizes, std::span<const Input> inputs,
                      std::span<const Result> results) {
  return Scheduler(program, sizes, inputs, results).run();
}

std::vector<Operand> weightsOf(const fb::Program &program) {
  // Loading cuts the weights into pieces, so their sizes cannot depend on a call.
  Sizes none;
  Scheduler scheduler(program, none, {}, {});
  std::vector<Operand> weights;
  for (const fb::Tensor *tensor : *program.tensors())
    if (tensor->space() == fb::Space::Weights)
      weights.push_back(scheduler.locate(*tensor));
  return weights;
}

} // namespace tenon::runtime

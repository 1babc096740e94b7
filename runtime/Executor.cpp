#include "runtime/Executor.h"

#include "base/Elements.h"
#include "base/Fork.h"
#include "base/Interrupt.h"
#include "format/Collectives.h"

namespace tenon::runtime {

/// Of a library op.
constexpr size_t mostOutputs = 8;

struct Executor::Step {
  const fb::Command *command;
  fb::Op op;
  size_t firstOperand;
  Kernel kernel = nullptr;
  int64_t tasks = 0;
  const char *symbol = nullptr;
  Routine routine;
  std::vector<Block> blocks;
  ElementType selector = ElementType::Bool;
};

/// The memory of one run at a time.
struct Executor::Frame {
  Buffer arena;
  void *scratch;
  std::vector<void *> buffers; // For each of `operands`.
  Device *device;
};

Executor::Executor(const fb::Program &program, std::byte *weights, std::span<const Input> inputs,
                   std::span<const Result> results, bool isTrusted)
    : program(program), weights(weights), inputs(inputs), results(results), isTrusted(isTrusted) {
  require(program.arena_bytes() < mostBytes, "the arena is larger than any memory");
  require(program.ranks() >= 1 && program.ranks() <= mostRanks, "the rank count is out of range");
  body = plan(*program.body());
}

Executor::~Executor() {
  for (std::atomic<Frame *> &slot : idleFrames)
    delete slot.load();
}

Executor::Operand Executor::place(const fb::Tensor &tensor, const TensorType &type) const {
  Operand operand{tensor.space(), tensor.index(), tensor.offset(), type.bytes(), true};
  if (operand.space == fb::Space::Result) {
    require(operand.index < results.size(), "a tensor lies in a result that does not exist");
    if (int input = results[operand.index].inInput; input >= 0) {
      operand.space = fb::Space::Input;
      operand.index = input;
    }
  }
  uint64_t extent = 0;
  switch (operand.space) {
  case fb::Space::Arena:
    extent = program.arena_bytes();
    break;
  case fb::Space::Weights:
    extent = program.weights_bytes();
    operand.writable = false;
    break;
  case fb::Space::Input:
    require(operand.index < inputs.size(), "a tensor lies in an input that does not exist");
    extent = inputs[operand.index].type.bytes();
    operand.writable = inputs[operand.index].donated;
    break;
  case fb::Space::Result:
    extent = results[operand.index].type.bytes();
    break;
  default:
    fail("a tensor lies in an unknown space");
  }
  if (operand.offset > extent || type.bytes() > extent - operand.offset)
    fail("a ", type.str(), " at offset ", operand.offset, " overruns the ", extent,
         " bytes of its ", "space, ", fb::EnumNameSpace(operand.space));
  require(operand.offset % alignmentOf(type.element) == 0, "a tensor is misaligned");
  return operand;
}

double Executor::workspaceBytes() const {
  return mostWorkspace + (mostScratch ? double(mostScratch) * threadCount() : 0);
}

/// An op may trust what it has written, such as a pivot, only if nothing else can change it.
void Executor::requireApart(const Step &step, const Signature &signature) const {
  std::span own = std::span(operands).subspan(step.firstOperand);
  const fb::DataMovementOp *movement = step.command->op_as_DataMovementOp();
  if (step.op == fb::Op::ObserveOp || (movement && movement->params_as_CopyOpParams()))
    return;
  require(signature.outputs.size() <= mostOutputs, "it has too many outputs");
  for (size_t written = signature.inputs.size(); written < own.size(); ++written)
    for (size_t other = 0; other < written; ++other) {
      const Operand &a = own[written], &b = own[other];
      bool isInPlace = step.op == fb::Op::EltwiseOp && a.offset == b.offset && a.bytes == b.bytes;
      require(a.space != b.space || (a.space != fb::Space::Arena && a.index != b.index) ||
                  std::max(a.offset, b.offset) >=
                      std::min(a.offset + a.bytes, b.offset + b.bytes) ||
                  isInPlace,
              "an output overlaps another operand");
    }
}

Executor::Block Executor::plan(const fb::Block &block) {
  Block steps;
  for (const fb::Command *command : *block.commands())
    steps.push_back(plan(*command));
  return steps;
}

Executor::Step Executor::plan(const fb::Command &command) {
  Step step;
  step.command = &command;
  step.op = command.op_type();
  step.firstOperand = operands.size();
  Signature signature;
  signature.ranks = int(program.ranks());
  auto add = [&](uint32_t number, bool written) {
    require(number < program.tensors()->size(), "a tensor does not exist");
    require(operands.size() < program.weights_offset(), "commands share their lists of tensors");
    const fb::Tensor &tensor = *program.tensors()->Get(number);
    TensorType type = readType(tensor);
    Operand operand = place(tensor, type);
    require(operand.writable || !written, "an output is a weight, or an input that is not donated");
    if (operand.space == fb::Space::Input || operand.space == fb::Space::Result)
      external.push_back(operands.size());
    operands.push_back(operand);
    (written ? signature.outputs : signature.inputs).push_back(std::move(type));
  };

  try {
    for (uint32_t number : *command.inputs())
      add(number, false);
    for (uint32_t number : *command.outputs())
      add(number, true);
    if (const fb::KernelOp *call = command.op_as_KernelOp()) {
      require(program.native(), "the file has no native library");
      require(call->tasks() >= 0 && call->tasks() <= mostTasks, "the task count is out of range");
      require(call->scratch_bytes() < mostBytes / 1024, "the scratch is larger than any memory");
      step.symbol = call->symbol()->c_str();
      step.tasks = call->tasks();
      mostScratch = std::max(mostScratch, call->scratch_bytes());
    } else if (step.op == fb::Op::WhileOp || step.op == fb::Op::CaseOp) {
      require(signature.inputs.size() == 1 && signature.inputs[0].size() == 1 &&
                  isIntegral(signature.inputs[0].element),
              "the input must be a single bool or integer");
      step.selector = signature.inputs[0].element;
    } else {
      step.routine = prepare(command, signature);
      requireApart(step, signature);
      mostWorkspace = std::max(mostWorkspace, signature.workspaceBytes);
    }
  } catch (const Error &error) {
    std::string location = flatbuffers::GetString(command.location());
    fail(fb::EnumNameOp(step.op), location.empty() ? "" : " from ", location, ": ", error.what());
  }

  if (const fb::WhileOp *loop = command.op_as_WhileOp()) {
    step.blocks.push_back(plan(*loop->condition()));
    step.blocks.push_back(plan(*loop->body()));
  } else if (const fb::CaseOp *choice = command.op_as_CaseOp()) {
    require(choice->branches()->size() > 0, "a CaseOp has no branch");
    for (const fb::Block *branch : *choice->branches())
      step.blocks.push_back(plan(*branch));
  }
  return step;
}

void Executor::link() {
  if (linked.load(std::memory_order_acquire))
    return;
  DelayFork delay;
  std::lock_guard lock(linking);
  if (linked)
    return;
  if (program.native() && !native)
    native.emplace(*program.native());
  link(body);
  linked = true;
}

void Executor::link(Block &block) {
  for (Step &step : block) {
    if (step.symbol)
      step.kernel = native->find(step.symbol);
    for (Block &inner : step.blocks)
      link(inner);
  }
}

std::unique_ptr<Executor::Frame> Executor::makeFrame() const {
  auto frame = std::make_unique<Frame>();
  size_t arenaBytes = alignUp(program.arena_bytes(), 64);
  frame->arena = Buffer::allocate(arenaBytes + mostScratch);
  frame->scratch = frame->arena.data() + arenaBytes;
  for (const Operand &operand : operands)
    frame->buffers.push_back(operand.space == fb::Space::Arena
                                 ? frame->arena.data() + operand.offset
                             : operand.space == fb::Space::Weights ? weights + operand.offset
                                                                   : nullptr);
  return frame;
}

void Executor::clear(Frame &frame, void *const *resultData) const {
  std::fill_n(frame.arena.data(), frame.arena.size(), std::byte());
  for (size_t i = 0; i < results.size(); ++i)
    if (results[i].inInput < 0)
      std::fill_n(static_cast<std::byte *>(resultData[i]), results[i].type.bytes(), std::byte());
}

void Executor::run(void *const *inputData, void *const *resultData, const Observer &observer,
                   Device *device) {
  // Slots rather than a locked list: nothing to wait for, and nothing for a fork to leave held.
  std::unique_ptr<Frame> frame;
  for (size_t i = 0; i < idleFrames.size() && !frame; ++i)
    frame.reset(idleFrames[i].exchange(nullptr));
  if (!frame)
    frame = makeFrame();
  if (!isTrusted)
    clear(*frame, resultData);

  for (uint32_t i : external) {
    const Operand &operand = operands[i];
    void *base = (operand.space == fb::Space::Input ? inputData : resultData)[operand.index];
    void *address = static_cast<std::byte *>(base) + operand.offset;
    // An idle store would take the line from the workers' caches.
    if (frame->buffers[i] != address)
      frame->buffers[i] = address;
  }
  frame->device = device;
  try {
    run(body, *frame, observer);
  } catch (...) {
    if (device)
      device->finish(false);
    throw;
  }
  if (device)
    device->finish(true);

  for (size_t i = 0; i < idleFrames.size() && frame; ++i)
    frame.reset(idleFrames[i].exchange(frame.release()));
}

void Executor::run(const Block &block, Frame &frame, const Observer &observer) const {
  for (const Step &step : block) {
    void *const *buffers = frame.buffers.data() + step.firstOperand;
    auto isTaken = [&] { return frame.device && frame.device->run(*step.command, buffers); };
    auto selected = [&] {
      isTaken();
      return load<uint64_t>(step.selector, buffers[0]);
    };
    if (step.blocks.empty() && isTaken()) {
    } else if (step.tasks == 1)
      step.kernel(buffers, 0, 1, frame.scratch);
    else if (step.tasks > 1)
      runInParallel(step.kernel, buffers, step.tasks, frame.scratch, mostScratch);
    else if (step.routine)
      step.routine(buffers);
    else if (step.op == fb::Op::CaseOp)
      run(step.blocks[std::min(selected(), step.blocks.size() - 1)], frame, observer);
    else if (step.op == fb::Op::WhileOp)
      for (run(step.blocks[0], frame, observer); selected(); run(step.blocks[0], frame, observer)) {
        require(!isInterrupted(), interruptedMessage);
        run(step.blocks[1], frame, observer);
      }
    if (observer && step.blocks.empty())
      observer(*step.command, buffers);
  }
}

} // namespace tenon::runtime

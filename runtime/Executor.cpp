#include "runtime/Executor.h"

#include "base/Elements.h"
#include "base/Fork.h"
#include "base/Interrupt.h"

namespace tenon::runtime {

/// The memory of one run at a time.
struct Executor::Frame {
  /// The program's arena, and after it the calling thread's scratch.
  Buffer memory;
  void *scratch;
  /// The address of each of the schedule's operands.
  std::vector<void *> buffers;
};

/// One walk through the steps.
class Executor::Run {
public:
  Run(const Frame &frame, size_t scratchBytes, const Observer &observer, Device *device)
      : frame(frame), scratchBytes(scratchBytes), observer(observer), device(device) {}

  void runSteps(const Steps &steps) const {
    for (const Step &step : steps) {
      if (step.op == fb::Op::WhileOp)
        runWhile(step);
      else if (step.op == fb::Op::CaseOp)
        runCase(step);
      else
        runComputation(step);
    }
  }

private:
  void *const *buffersOf(const Step &step) const {
    return frame.buffers.data() + step.firstOperand;
  }

  void runWhile(const Step &step) const {
    const Steps &condition = step.blocks[0];
    const Steps &body = step.blocks[1];
    runSteps(condition);
    while (readSelector(step) != 0) {
      require(!isInterrupted(), interruptedMessage);
      runSteps(body);
      runSteps(condition);
    }
  }

  void runCase(const Step &step) const {
    size_t lastBranch = step.blocks.size() - 1;
    size_t branch = std::min(readSelector(step), lastBranch);
    runSteps(step.blocks[branch]);
  }

  uint64_t readSelector(const Step &step) const {
    // A device declines control flow, and in doing so brings the selector to host memory.
    if (device)
      device->run(*step.command, buffersOf(step));
    return load<uint64_t>(step.selectorType, buffersOf(step)[0]);
  }

  /// A kernel or a library op.
  void runComputation(const Step &step) const {
    void *const *buffers = buffersOf(step);
    bool ranOnDevice = device && device->run(*step.command, buffers);
    if (!ranOnDevice)
      runOnHost(step, buffers);
    if (observer)
      observer(*step.command, buffers);
  }

  void runOnHost(const Step &step, void *const *buffers) const {
    if (step.tasks == 1)
      step.kernel(buffers, /*begin=*/0, /*end=*/1, frame.scratch);
    else if (step.tasks > 1)
      runInParallel(step.kernel, buffers, step.tasks, frame.scratch, scratchBytes);
    else if (step.routine)
      step.routine(buffers);
  }

  const Frame &frame;
  size_t scratchBytes;
  const Observer &observer;
  Device *device;
};

Executor::Executor(const fb::Program &program, Schedule steps, const Pieces &pieces,
                   std::span<const Result> results, bool isTrusted)
    : program(program), pieces(pieces), results(results), isTrusted(isTrusted),
      schedule(std::move(steps)) {
  for (size_t number = 0; number < schedule.operands.size(); ++number)
    if (schedule.operands[number].isExternal())
      external.push_back(number);
}

Executor::~Executor() {
  for (std::atomic<Frame *> &slot : idleFrames)
    delete slot.load();
}

double Executor::workspaceBytes() const {
  if (schedule.scratchBytes == 0)
    return schedule.workspaceBytes;
  return schedule.workspaceBytes + double(schedule.scratchBytes) * threadCount();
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
  link(schedule.body);
  linked = true;
}

void Executor::link(Steps &steps) {
  for (Step &step : steps) {
    if (step.symbol)
      step.kernel = native->find(step.symbol);
    for (Steps &inner : step.blocks)
      link(inner);
  }
}

std::unique_ptr<Executor::Frame> Executor::makeFrame() const {
  constexpr size_t cacheLineBytes = 64;
  size_t arenaBytes = alignUp(program.arena_bytes(), cacheLineBytes);
  auto frame = std::make_unique<Frame>();
  frame->memory = Buffer::allocate(arenaBytes + schedule.scratchBytes);
  frame->scratch = frame->memory.data() + arenaBytes;
  for (const Operand &operand : schedule.operands) {
    if (operand.space == fb::Space::Weights)
      frame->buffers.push_back(pieces.weightAt(operand.offset));
    else if (operand.space == fb::Space::Arena)
      frame->buffers.push_back(frame->memory.data() + operand.offset);
    else
      frame->buffers.push_back(nullptr);
  }
  return frame;
}

std::unique_ptr<Executor::Frame> Executor::takeFrame() {
  for (std::atomic<Frame *> &slot : idleFrames)
    if (Frame *idle = slot.exchange(nullptr))
      return std::unique_ptr<Frame>(idle);
  return makeFrame();
}

/// The frame goes into the first slot, and what it displaces moves on, so the next run gets the one
/// that is warmest. With all slots full, the last is freed.
void Executor::keepFrame(std::unique_ptr<Frame> frame) {
  for (std::atomic<Frame *> &slot : idleFrames) {
    Frame *displaced = slot.exchange(frame.release());
    if (!displaced)
      return;
    frame.reset(displaced);
  }
}

void Executor::clear(Frame &frame, void *const *resultData) const {
  std::fill_n(frame.memory.data(), frame.memory.size(), std::byte());
  for (size_t i = 0; i < results.size(); ++i)
    if (results[i].inInput < 0)
      std::fill_n(static_cast<std::byte *>(resultData[i]), results[i].type.bytes(), std::byte());
}

void Executor::bindExternal(Frame &frame, void *const *inputData, void *const *resultData) const {
  for (uint32_t number : external) {
    const Operand &operand = schedule.operands[number];
    void *const *data = operand.space == fb::Space::Input ? inputData : resultData;
    void *address = static_cast<std::byte *>(data[operand.index]) + operand.offset;
    // An idle store would take the line from the workers' caches.
    if (frame.buffers[number] != address)
      frame.buffers[number] = address;
  }
}

void Executor::run(void *const *inputData, void *const *resultData, const Observer &observer,
                   Device *device) {
  std::unique_ptr<Frame> frame = takeFrame();
  if (!isTrusted)
    clear(*frame, resultData);
  bindExternal(*frame, inputData, resultData);
  try {
    Run(*frame, schedule.scratchBytes, observer, device).runSteps(schedule.body);
  } catch (...) {
    if (device)
      device->finish(/*succeeded=*/false);
    throw;
  }
  if (device)
    device->finish(/*succeeded=*/true);
  keepFrame(std::move(frame));
}

} // namespace tenon::runtime

#include "runtime/Executor.h"

#include "base/Elements.h"
#include "base/Fork.h"
#include "base/Interrupt.h"

#include <utility>

namespace tenon::runtime {

/// The memory of one run at a time.
struct Executor::Frame {
  /// The program's arena, and after it the calling thread's scratch.
  Buffer memory;
  void *scratch;
  /// The address of each of the schedule's operands.
  std::vector<void *> buffers;
  /// The serial number of the plan that those are for.
  uint64_t plan = 0;

  void clear(const Plan &plan, void *const *resultData) const;
  void bindExternal(const Schedule &schedule, void *const *inputData, void *const *resultData);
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
      else if (step.op == fb::Op::CompositeOp)
        runComposite(step);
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

  void runComposite(const Step &step) const {
    if (!device || !device->run(*step.command, buffersOf(step)))
      runSteps(step.blocks[0]);
    else if (observer)
      observer(*step.command, buffersOf(step));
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

Executor::Executor(const fb::Program &program, const Pieces &pieces, bool isTrusted)
    : program(program), pieces(pieces), isTrusted(isTrusted) {}

Executor::~Executor() {
  for (std::atomic<Frame *> &slot : idleFrames)
    delete slot.load();
}

void Executor::link(Plan *plan) {
  if (plan && plan->isLinked.load(std::memory_order_acquire))
    return;
  DelayFork delay;
  std::lock_guard lock(linking);
  if (program.native() && !native)
    native.emplace(*program.native());
  if (!plan || plan->isLinked)
    return;
  link(plan->schedule.body);
  plan->isLinked = true;
}

void Executor::link(Steps &steps) {
  for (Step &step : steps) {
    if (step.symbol)
      step.kernel = native->find(step.symbol);
    for (Steps &inner : step.blocks)
      link(inner);
  }
}

/// A frame keeps the largest memory that it has needed, so sizes that take turns allocate nothing.
void Executor::fit(Frame &frame, const Plan &plan) const {
  constexpr size_t cacheLineBytes = 64;
  const Schedule &schedule = plan.schedule;
  size_t arenaBytes = alignUp(schedule.arenaBytes, cacheLineBytes);
  size_t bytes = arenaBytes + schedule.scratchBytes;
  if (frame.plan == 0 || frame.memory.size() < bytes)
    frame.memory = Buffer::replace(std::exchange(frame.memory, {}), bytes);
  frame.scratch = frame.memory.data() + arenaBytes;

  frame.buffers.clear();
  for (const Operand &operand : schedule.operands) {
    if (operand.space == fb::Space::Weights)
      frame.buffers.push_back(pieces.weightAt(operand.offset));
    else if (operand.space == fb::Space::Arena)
      frame.buffers.push_back(frame.memory.data() + operand.offset);
    else
      frame.buffers.push_back(nullptr);
  }
  for (uint32_t number : schedule.symbols)
    frame.buffers[number] = const_cast<int64_t *>(plan.sizes.data());
  frame.plan = plan.serial;
}

std::unique_ptr<Executor::Frame> Executor::takeFrame() {
  for (std::atomic<Frame *> &slot : idleFrames)
    if (Frame *idle = slot.exchange(nullptr))
      return std::unique_ptr<Frame>(idle);
  return std::make_unique<Frame>();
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

void Executor::Frame::clear(const Plan &plan, void *const *resultData) const {
  const std::vector<Result> &results = plan.interface.allResults;
  std::fill_n(memory.data(), memory.size(), std::byte());
  for (size_t i = 0; i < results.size(); ++i)
    if (results[i].inInput < 0)
      std::fill_n(static_cast<std::byte *>(resultData[i]), results[i].type.bytes(), std::byte());
}

void Executor::Frame::bindExternal(const Schedule &schedule, void *const *inputData,
                                   void *const *resultData) {
  for (uint32_t number : schedule.external) {
    const Operand &operand = schedule.operands[number];
    void *const *data = operand.space == fb::Space::Input ? inputData : resultData;
    void *address = static_cast<std::byte *>(data[operand.index]) + operand.offset;
    // An idle store would take the line from the workers' caches.
    if (buffers[number] != address)
      buffers[number] = address;
  }
}

void Executor::run(const Plan &plan, void *const *inputData, void *const *resultData,
                   const Observer &observer, Device *device) {
  const Schedule &schedule = plan.schedule;
  std::unique_ptr<Frame> frame = takeFrame();
  if (frame->plan != plan.serial)
    fit(*frame, plan);
  if (!isTrusted)
    frame->clear(plan, resultData);
  frame->bindExternal(schedule, inputData, resultData);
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

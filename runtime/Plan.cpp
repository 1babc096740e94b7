#include "runtime/Plan.h"

#include "base/Fork.h"
#include "runtime/host/ThreadPool.h"

namespace tenon::runtime {
namespace {

template <class Table>
void close(Port &port, const Table &table, const Sizes &sizes) {
  port.type = sizes.typeOf(table);
  std::ranges::fill(port.formulas, "");
}

bool canHold(std::span<const Input> inputs, const Result &result) {
  size_t input = result.inInput;
  return input < inputs.size() && inputs[input].donated &&
         inputs[input].type.bytes() == result.type.bytes();
}

/// Gives every input and result its sizes.
void close(Interface &interface, const fb::Program &program, const Sizes &sizes) {
  for (size_t i = 0; i < interface.allInputs.size(); ++i)
    close(interface.allInputs[i], *program.inputs()->Get(i), sizes);
  for (size_t i = 0; i < interface.allResults.size(); ++i) {
    Result &result = interface.allResults[i];
    close(result, *program.results()->Get(i), sizes);
    require(result.inInput < 0 || canHold(interface.allInputs, result),
            "a result lies in an input that is not donated, or not of its size");
  }
  std::copy_n(interface.allInputs.begin(), interface.inputs.size(), interface.inputs.begin());
  std::copy_n(interface.allResults.begin(), interface.results.size(), interface.results.begin());
}

double memoryOf(const fb::Program &program, const Plan &plan) {
  const Schedule &schedule = plan.schedule;
  double bytes = double(program.weights_offset() + program.weights_bytes());
  bytes += double(schedule.arenaBytes) + schedule.workspaceBytes;
  if (schedule.scratchBytes > 0)
    bytes += double(schedule.scratchBytes) * threadCount();
  for (const Input &input : plan.interface.allInputs)
    bytes += input.type.bytes();
  for (const Result &result : plan.interface.allResults)
    if (result.inInput < 0)
      bytes += result.type.bytes();
  return bytes;
}

std::atomic<uint64_t> planCount;

} // namespace

Interface::Interface(const fb::Program &program) {
  for (const fb::Input *stored : *program.inputs()) {
    Input &input = allInputs.emplace_back(Input{portOf(program, storedTypeOf(*stored)), ""});
    input.name = flatbuffers::GetString(stored->name());
    input.label = "arg" + std::to_string(stored->position());
    input.donated = stored->donated();
  }
  for (const fb::Result *stored : *program.results()) {
    Result &result = allResults.emplace_back(Result{portOf(program, storedTypeOf(*stored))});
    result.name = flatbuffers::GetString(stored->name());
    result.inInput = stored->in_input();
  }

  size_t variables = flatbuffers::VectorLength(program.variables());
  require(variables <= std::min(allInputs.size(), allResults.size()),
          "a variable is not an input and result");
  inputs.assign(allInputs.begin(), allInputs.end() - variables);
  results.assign(allResults.begin(), allResults.end() - variables);
  for (size_t i = 0; i < allResults.size(); ++i) {
    int64_t input = allResults[i].inInput;
    bool isOwnVariable =
        i >= results.size() && input == int64_t(inputs.size() + i - results.size());
    require(input < std::ssize(inputs) || isOwnVariable,
            "a result lies in an input that does not exist, or in another's variable");
  }
}

bool Interface::isOpen() const { return std::ranges::any_of(inputs, &Input::isOpen); }

Plan::Plan(const fb::Program &program, const Interface &open, std::span<const TensorType> given)
    : interface(open), serial(++planCount) {
  for (size_t i = 0; i < given.size(); ++i)
    open.inputs[i].check(given[i]);
  sizes = Sizes(program, open.inputs, given);

  DelayFork delay; // The ops' tables are built at their first use.
  const char *fault =
      open.isOpen() ? "the program cannot run at these sizes" : "the program is malformed";
  naming(fault, [&] {
    close(interface, program, sizes);
    schedule = makeSchedule(program, sizes, interface.allInputs, interface.allResults);
  });
  // The constraints of a sound file have seen to this.
  for (size_t i = 0; i < given.size(); ++i)
    interface.inputs[i].check(given[i]);
  memoryBytes = memoryOf(program, *this);
}

bool Plan::isFor(std::span<const TensorType> given) const {
  return std::ranges::equal(interface.inputs, given, {}, &Input::type);
}

std::shared_ptr<Plan> PlanCache::get(const fb::Program &program, const Interface &open,
                                     std::span<const TensorType> given) {
  // A plan holds no tensors, and making one again only evaluates and checks sizes.
  constexpr size_t mostPlans = 256;
  DelayFork delay;
  std::lock_guard lock(mutex);
  auto found = std::ranges::find_if(plans, [&](const auto &plan) { return plan->isFor(given); });
  if (found == plans.end()) {
    auto plan = std::make_shared<Plan>(program, open, given);
    if (plans.size() == mostPlans)
      plans.pop_back();
    found = plans.insert(plans.end(), std::move(plan));
  }
  std::rotate(plans.begin(), found, found + 1);
  return plans.front();
}

} // namespace tenon::runtime

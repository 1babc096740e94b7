// A program at the sizes of one call: its types, its schedule and the memory that it needs. A
// static program has one plan, which loading makes. One with symbols has a plan for each set of
// shapes.
#pragma once

#include "runtime/Schedule.h"

#include <atomic>
#include <mutex>

namespace tenon::runtime {

/// A program's inputs and results.
struct Interface {
  /// With the file's own sizes, of which the symbolic ones are open.
  explicit Interface(const fb::Program &program);

  /// Whether an input has an open dimension.
  bool isOpen() const;

  /// The caller's, and the executor's, which go on with the variables.
  std::vector<Input> inputs, allInputs;
  std::vector<Result> results, allResults;
};

struct Plan {
  /// `given` are the types of the caller's inputs. Throws if they do not suit the program, or if it
  /// is malformed.
  Plan(const fb::Program &program, const Interface &open, std::span<const TensorType> given);

  bool isFor(std::span<const TensorType> given) const;

  Sizes sizes;
  Interface interface;
  Schedule schedule;
  /// For a run, with the file, the inputs and the results. It is a double, since a damaged file's
  /// sizes may add up to anything.
  double memoryBytes = 0;

  /// No other plan of the process has had it.
  uint64_t serial;
  /// Whether the steps have their kernels.
  std::atomic<bool> isLinked = false;
};

/// The plans that were used last.
class PlanCache {
public:
  std::shared_ptr<Plan> get(const fb::Program &program, const Interface &open,
                            std::span<const TensorType> given);

private:
  std::mutex mutex;
  /// The latest first.
  std::vector<std::shared_ptr<Plan>> plans;
};

} // namespace tenon::runtime

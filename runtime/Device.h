// An accelerator that runs some of a program's commands. The runtime knows no more of it than this.
#pragma once

namespace tenon::fb {
struct Command;
} // namespace tenon::fb

namespace tenon::runtime {

/// Serves one loaded program, one run at a time. It knows tensors by their host addresses.
class Device {
public:
  virtual ~Device() = default;

  /// Is offered each command, with its inputs and then its outputs. If it declines, the inputs are
  /// in host memory, where the outputs will be too; for a composite, it is instead offered the
  /// commands of the body.
  virtual bool run(const fb::Command &command, void *const *buffers) = 0;
  /// Ends a run. Unless it failed, the results are then in host memory.
  virtual void finish(bool succeeded) = 0;
};

} // namespace tenon::runtime

// Loads and runs a .tenon file.
#pragma once

#include "runtime/Error.h"
#include "runtime/Tensor.h"

#include <functional>

namespace tenon::fb {
struct Command;
struct Program;
} // namespace tenon::fb

namespace tenon::runtime {

struct Input {
  TensorType type;
  std::string label; // `argN`, by its position in the model.
  std::string name;  // The model's own, or empty.
  bool donated = false;

  bool isCalled(std::string_view key) const {
    return key == label || (key == name && !key.empty());
  }
  /// Throws unless `given` is the input's type.
  void check(const TensorType &given) const;
};

struct Result {
  TensorType type;
  std::string name; // The model's own, or empty.
  int inInput = -1; // The donated input whose memory it takes over.
};

/// Is told of each kernel and library op as it ends.
using Observer = std::function<void(const fb::Command &)>;

/// Copies share one loaded program, which any number of threads may run at once. If it has
/// variables they share those too, and take turns.
class Program {
public:
  /// `image` holds the bytes of a .tenon file, 64-aligned. They are verified, not copied.
  explicit Program(Buffer image);
  static Program load(const std::filesystem::path &path);
  static bool isImage(std::span<const std::byte> bytes);
  void save(const std::filesystem::path &path) const;

  const std::vector<Input> &inputs() const;
  const std::vector<Result> &results() const;
  const fb::Program &flatbuffer() const;

  /// Throws if this CPU lacks a feature that the kernels need, as the first run would.
  void prepare() const;

  /// Checks the inputs and allocates the results.
  std::vector<Tensor> operator()(std::span<const Tensor> inputs) const;

  /// Checks nothing. Each pointer is to dense, element-aligned memory of the right type, and what
  /// is written overlaps nothing else. The pointer of a result with `inInput` is ignored.
  void run(void *const *inputs, void *const *results, const Observer &observer = {}) const;

private:
  struct Loaded;
  std::shared_ptr<Loaded> loaded;
};

/// The threads that a kernel runs on, the caller among them, for all programs of the process.
/// By default, and after a count of 0, as many as the process may use.
void setThreadCount(int count);
int threadCount();

} // namespace tenon::runtime

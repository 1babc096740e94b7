// Loads and runs a .tenon file.
#pragma once

#include "runtime/Base.h"
#include "runtime/Device.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace tenon::fb {
struct Program;
} // namespace tenon::fb

namespace tenon::runtime {

/// An input or a result.
struct Port {
  /// In the shape, a dimension that depends on the call.
  static constexpr int64_t open = -1;

  bool isOpen() const { return std::ranges::count(type.shape, open) > 0; }
  /// The type with its formulas, as in `tensor<[b]x[s - 1]x768xf32>`.
  std::string str() const;

  TensorType type;
  /// For each dimension: what it is in terms of the symbols if it is open, and otherwise nothing.
  std::vector<std::string> formulas = {};
  std::string name = {}; // The model's own, or empty.
};

struct Input : Port {
  std::string label; // `argN`, by its position in the model.
  bool donated = false;

  /// `arg0 (ids)`
  std::string title() const { return name.empty() ? label : label + " (" + name + ")"; }

  bool isCalled(std::string_view key) const {
    return key == label || (key == name && !key.empty());
  }
  /// Throws unless `given` is the input's type, in which an open dimension may be any.
  void check(const TensorType &given) const;
};

struct Plan;
class Variables;

struct Result : Port {
  int inInput = -1; // The donated input whose memory it takes over.
};

/// Is told of each kernel and library op as it ends, with its inputs and then its outputs.
using Observer = std::function<void(const fb::Command &, void *const *buffers)>;

struct LoadOptions {
  /// Whether the file may hold machine code. If not, it is not trusted to write all that it reads
  /// either, and so each run starts from zeroed memory.
  bool native = true;
  /// Maps the file rather than reads it. It must then not change.
  bool mmap = false;
  /// Whether to compare the weights' checksum. By default, unless they are mapped.
  std::optional<bool> verifyWeights = std::nullopt;
  /// For one run, with its file, inputs and results. If 0, the machine's, and checked only by a
  /// run.
  uint64_t maxMemory = 0;
};

/// Reads or maps a file, as `options` say. A program that is larger than they allow is not read.
Buffer openFile(const std::filesystem::path &path, const LoadOptions &options);

/// Copies share one loaded program, which any number of threads may run at once. If it has
/// variables they share those too, and take turns.
class Program {
public:
  /// `image` holds the bytes of a .tenon file, 64-aligned. They are verified, not copied. If
  /// nothing else has a share in them, large weights that other programs have too are kept once.
  explicit Program(Buffer image, const LoadOptions &options = {});
  static Program load(const std::filesystem::path &path, const LoadOptions &options = {});
  /// The file of a program from `forInputs` takes only those inputs.
  void save(const std::filesystem::path &path) const;

  const std::vector<Input> &inputs() const;
  const std::vector<Result> &results() const;
  /// Whether an input has an open dimension, or there are stages. Only `operator()` can then run
  /// the program itself.
  bool isOpen() const { return !plan; }
  /// The program for inputs of these types, which has no open dimension. It compiles nothing, and
  /// shares all with this one. For recent types it allocates nothing. Throws if they do not suit.
  Program forInputs(std::span<const TensorType> types) const;
  /// If its sizes depend on values, the programs that run one after another. See Stages.h.
  const std::vector<Program> &stages() const { return ownStages; }
  /// What a size in the file stands for. Throws if the program is open.
  int64_t resolve(int64_t stored) const;
  /// The type of the file's tensor with this number, which a command must name.
  Port tensor(uint32_t number) const;
  /// How many processes must run it together.
  int ranks() const;
  const fb::Program &flatbuffer() const;
  /// The file's bytes, in order, as Pieces.h cuts them.
  const std::vector<Buffer> &pieces() const;
  /// The elements of a command's operand that lies at `offset` in the weights.
  const std::byte *weightAt(uint64_t offset) const;

  /// The same program with variables of its own, which have their initial values.
  Program session() const;
  /// Gives the variables their initial values again.
  void reset() const;
  /// Gives up this program's variables for those of `other`, which is the same model at other
  /// shapes. Call it before the first run.
  void shareVariables(const Program &other);

  /// Offers the commands of every later run to `device`. Runs then take turns.
  void use(std::unique_ptr<Device> device) const;

  /// Throws if this machine lacks the memory, a CPU feature or the ranks that the program needs, as
  /// the first run would.
  void prepare() const;

  /// Checks the inputs and allocates the results.
  std::vector<Tensor> operator()(std::span<const Tensor> inputs,
                                 const Observer &observer = {}) const;

  /// Checks nothing. Each pointer is to dense, element-aligned memory of the right type, and what
  /// is written overlaps nothing else. The pointer of a result with `inInput` is ignored.
  void run(void *const *inputs, void *const *results, const Observer &observer = {}) const;
  /// The same, but a result that is left in an input is also copied to its own pointer.
  void runInto(void *const *inputs, void *const *results) const;

private:
  struct Loaded;
  Plan &closedPlan() const;

  std::shared_ptr<Loaded> loaded;
  std::shared_ptr<Variables> variables;
  /// Null while the program is open.
  std::shared_ptr<Plan> plan;
  std::vector<Program> ownStages;
};

/// The threads that a kernel runs on, the caller among them, for all programs of the process.
/// By default, and after a count of 0, as many as the process may use.
void setThreadCount(int count);
int threadCount();

} // namespace tenon::runtime

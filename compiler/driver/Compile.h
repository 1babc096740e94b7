// From a model to the bytes of a .tenon file. Including this needs none of MLIR's headers.
#pragma once

#include "base/Error.h"
#include "base/Tensor.h"
#include "compiler/support/Options.h"

#include <functional>
#include <iostream>
#include <map>
#include <string_view>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace tenon {

/// Which tensors a program shows to its `runtime::Observer`.
enum class Observe : uint8_t {
  Nothing,
  Results,
  WithOperands,
  /// Only the last result of an op and of the arithmetic with constants that follows it.
  Chains,
};

inline void printWarning(const std::string &message) {
  std::cerr << "tenon: warning: " + message + '\n';
}

/// Which function of a model to compile, and what is known of its arguments. An argument is named
/// as `argN`, or as the model names it.
struct EntryOptions {
  /// If empty, `main` or else the only public function.
  std::string entry;
  /// Arguments that become constants. The image keeps no reference to their memory.
  std::vector<base::NamedTensor> weights;
  /// Arguments that the program may overwrite, beside those that the model marks so.
  std::vector<std::string> donate;
  /// For arguments that have a `?` dimension and are not weights.
  std::map<std::string, base::Dims> shapes;
  /// Inputs that have these values in every call, for a model whose shapes depend on them.
  std::vector<base::NamedTensor> values;
  /// The inputs and results of a `shard_map` are this rank's shards, not the whole tensors.
  bool localShards = false;
  /// A `?` that `shapes` leaves open becomes a symbol, so that the program takes every size.
  bool keepsShapesOpen = false;
  /// The program is for the JAX device. A tiny one then runs in the host library, which spares its
  /// first call LLVM, and ops outside a `shard_map` compute whole tensors however they are sharded.
  bool isForJaxDevice = false;
};

/// What users choose, and beside that what only Tenon's own commands need.
struct CompileOptions : Options, EntryOptions {
  /// Keeps the optimiser from seeing the model's constants, so that kernels do all the work.
  bool hideConstants = false;
  Observe observe = Observe::Nothing;
  /// May edit the model once it is verified. It fails by emitting an error and returning false.
  std::function<bool(mlir::ModuleOp)> prepare;
  /// Is called once the compile needs the model's bytes no more, so that they can be freed.
  std::function<void()> releaseModel = [] {};
  /// Is told of what is no error but should not pass unnoticed, such as an option without effect.
  std::function<void(const std::string &message)> warn = printWarning;
};

/// The model has `?` dimensions that `CompileOptions::shapes` leaves open, and that may not or
/// cannot become symbols. Or its shapes depend on the values of inputs.
class MissingShapes : public base::Error {
public:
  /// `argN` and the model's own name (or nothing) of each argument that is not a weight, in order.
  using Inputs = std::vector<std::pair<std::string, std::string>>;

  using Labels = std::vector<std::string>;

  MissingShapes(const std::string &message, Inputs inputs, Labels neededValues = {})
      : Error(message), shared(std::make_shared<const std::pair<Inputs, Labels>>(
                            std::move(inputs), std::move(neededValues))) {}

  const Inputs &inputs() const { return shared->first; }
  /// The `argN` of each input that has to be among `CompileOptions::values`.
  const Labels &neededValues() const { return shared->second; }

private:
  /// Copying an exception must not throw.
  std::shared_ptr<const std::pair<Inputs, Labels>> shared;
};

/// `model` holds any kind of file in docs/models.md, and `fileName` is for messages. The result is
/// ready for `runtime::Program` or for writing. Bad input throws a `base::Error`.
base::Buffer compile(std::string_view model, const std::string &fileName,
                     const CompileOptions &options);

/// The further files that `compile` reads for this model.
std::vector<std::filesystem::path> otherFilesOf(std::string_view model,
                                                const std::string &fileName);

} // namespace tenon

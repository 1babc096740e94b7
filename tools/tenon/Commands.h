// The subcommands of `tenon`. Each throws a `base::Error` for bad input.
#pragma once

#include "compiler/driver/Compile.h"
#include "devices/tenstorrent/Tenstorrent.h"
#include "tools/tenon/Exit.h"

#include <chrono>

namespace tenon::cli {

struct Options {
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::string file, output;
  /// Whether `output` named `{rank}`.
  bool isOutputOfRank = false;
  /// Of `file`, which may be a pipe and so is read once.
  base::Buffer contents;
  runtime::LoadOptions load;
  std::string device = "cpu";
  device::Disabled disabled;
  std::string ttnnRelease;
  CompileOptions compile;
  std::vector<std::string> weightFiles;
  /// A flag that only a compile can act on, if one was given.
  std::string compileFlag;

  std::vector<std::string> positionalFiles, namedFiles;
  bool random = false;
  uint64_t seed = 0;
  int threads = 0;

  bool json = false;
  double seconds = 1;
  int64_t runs = 0;

  CompileOptions against;
  double tolerance = 1e-4;
  bool nan = false;

  std::vector<std::string> paths;
  unsigned timeout = 60;
};

/// The contents of a file that the command reads. Throws if its output would replace that file.
base::Buffer openInput(const Options &options, const std::filesystem::path &path);
/// The options with their weights read, once for all compiles: a file may be a pipe, or change.
Options withWeights(Options options);
/// Replaces the `contents` of an archive from torch.export by a model and its weights.
void convertArchive(Options &options);
/// Whether `options.file` is a .tenon file, and not a model.
bool isCompiled(const Options &options);

/// The .tenon file, or the model compiled for every size, with any shapes of `--shape`.
runtime::Program loadForDescribing(const Options &options);

/// A program that is ready to run, and its inputs.
std::pair<runtime::Program, std::vector<base::Tensor>> prepareRun(const Options &options);
/// Compiles the model again, for the input shapes of `like`. `options` have their weights.
runtime::Program recompile(Options options, const runtime::Program &like, Observe observe);
/// Calls `run` as often as `--runs` or `--seconds` asks, with the arguments for `Program::run`.
void repeat(const Options &options, std::span<const base::Tensor> inputs,
            std::span<const base::Tensor> results,
            const std::function<void(void *const *, void *const *)> &run);

void compileCommand(const Options &options);
void runCommand(const Options &options);
void benchCommand(const Options &options);
void profileCommand(const Options &options);
void inspectCommand(const Options &options);
void workaroundsCommand();
void writeGraph(const runtime::Program &program, const std::filesystem::path &path);
/// Returns whether nothing was found.
bool diffCommand(const Options &options);
Status checkCommand(const Options &options);

} // namespace tenon::cli

// `tenon run` and `bench`.

#include "compiler/driver/Progress.h"
#include "format/Checksum.h"
#include "io/TensorFiles.h"
#include "runtime/Program.h"
#include "runtime/ranks/Ranks.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Values.h"

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

namespace tenon::cli {

using namespace runtime;

namespace {

/// `getrusage` would count the process that started this one.
double peakMegabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

bool isSameOnAllRanks(std::span<const NamedTensor> results) {
  if (rankCount() == 1)
    return true;
  std::vector<uint64_t> sums;
  for (const NamedTensor &result : results)
    sums.push_back(checksumOf({result.tensor.data(), result.tensor.type.bytes()}));
  std::vector<uint64_t> all = shareWithRanks(checksumOf(std::as_bytes(std::span(sums))));
  return std::ranges::count(all, all[0]) == std::ssize(all);
}

} // namespace

void repeat(const Options &options, std::span<const Tensor> inputs, std::span<const Tensor> results,
            const std::function<void(void *const *, void *const *)> &run) {
  std::vector<void *> data;
  for (std::span<const Tensor> tensors : {inputs, results})
    for (const Tensor &tensor : tensors)
      data.push_back(tensor.data());
  constexpr int64_t fewestRuns = 3, mostRuns = 1'000'000;
  auto isEnough = [&, begin = Clock::now()](int64_t runs) {
    return options.runs
               ? runs == options.runs
               : runs == mostRuns || (runs >= fewestRuns && secondsSince(begin) >= options.seconds);
  };
  // Each rank has its own clock, so rank 0 decides.
  for (int64_t runs = 0; rankCount() == 1 ? !isEnough(runs) : !shareWithRanks(isEnough(runs))[0];
       ++runs)
    run(data.data(), data.data() + inputs.size());
}

void runCommand(const Options &options) {
  auto [program, inputs] = prepareRun(options);
  io::requireRoom(options.output, program.results().size());
  std::vector<NamedTensor> results;
  for (const Tensor &tensor : program(inputs))
    results.push_back({join("result", results.size()), tensor});

  // This also holds every output back until all ranks have succeeded.
  bool isShared = isSameOnAllRanks(results) && !options.isOutputOfRank;
  require(isShared || options.isOutputOfRank || options.output.empty(),
          "the ranks' results differ, so the output's path must name {rank}");
  if (isShared && ownRank() != 0)
    return;
  if (!options.output.empty())
    return io::writeTensors(options.output, results);
  std::ostringstream text;
  for (const auto &[name, tensor, tiedTo] : results) {
    text << name << (isShared ? "" : join(" of rank ", ownRank())) << ": " << tensor.type.str()
         << '\n';
    print(text, tensor);
    text << '\n';
  }
  // `mpirun` would mix the lines of several writers.
  std::string all = isShared ? text.str() : concatenateRanks(text.str());
  if (ownRank() == 0)
    std::cout << all;
}

void benchCommand(const Options &options) {
  auto [program, inputs] = prepareRun(options);
  double setupSeconds = secondsSince(options.start);

  Clock::time_point start = Clock::now();
  std::vector<Tensor> results = program(inputs);
  double first = secondsSince(start) * 1e3;
  std::vector<double> times;
  repeat(options, inputs, results, [&](void *const *from, void *const *to) {
    // Each run does the same work, and none finds a cache full.
    program.reset();
    start = Clock::now();
    if (program.stages().empty())
      program.run(from, to);
    else
      program(inputs);
    times.push_back(secondsSince(start) * 1e3);
  });
  if (ownRank() != 0)
    return;
  std::ranges::sort(times);

  nlohmann::ordered_json report{{"median_ms", times[times.size() / 2]},
                                {"min_ms", times.front()},
                                {"p90_ms", times[times.size() * 9 / 10]},
                                {"first_ms", first},
                                {"runs", times.size()},
                                {"threads", threadCount()},
                                {"setup_s", setupSeconds},
                                {"peak_memory_mb", peakMegabytes()}};
  if (options.json)
    std::cout << report.dump(2) << '\n';
  else
    for (const auto &item : report.items())
      std::cout << std::left << std::setw(16) << item.key() << item.value().get<double>() << '\n';
}

} // namespace tenon::cli

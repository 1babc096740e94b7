// `tenon profile`: where a run spends its time, as a table and as a trace.

#include "base/Files.h"
#include "compiler/driver/Progress.h"
#include "format/program_generated.h"
#include "runtime/Commands.h"
#include "runtime/Stages.h"
#include "runtime/ranks/Ranks.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Values.h"

#include "llvm/Support/FormatVariadic.h"

#include <deque>
#include <iostream>
#include <nlohmann/json.hpp>

namespace tenon::cli {

using namespace runtime;
using Json = nlohmann::ordered_json;

namespace {

struct Event {
  /// The program or its stage, at the sizes of the run.
  const Program *program;
  const fb::Command *command;
  double start, seconds;
};

std::string dump(const Json &json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// Chrome's trace format, whose times are in microseconds.
void writeTrace(const std::string &path, std::span<const Event> run) {
  Json events = Json::array();
  for (const auto &[program, command, start, seconds] : run)
    events.push_back({{"name", join(nameOf(*command), ' ', opsOf(*command))},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start * 1e6},
                      {"dur", seconds * 1e6},
                      {"args", {{"source", flatbuffers::GetString(command->location())}}}});
  std::string text = dump({{"traceEvents", events}});
  writeFile(path, std::array{std::as_bytes(std::span(text))});
}

/// One row for each kernel, however many layers share it, and one for each library command.
Json summarize(std::span<const Event> run) {
  struct Total {
    const Event *first;
    int64_t calls = 0;
    double seconds = 0, operations = 0, bytes = 0;
  };
  std::map<const void *, Total> totals;
  double all = 0;
  for (const Event &event : run) {
    const auto &[program, command, start, seconds] = event;
    const fb::KernelOp *kernel = command->op_as_KernelOp();
    const void *key = kernel ? static_cast<const void *>(kernel->symbol()) : command;
    Total &total = totals.try_emplace(key, &event).first->second;
    ++total.calls;
    total.seconds += seconds;
    Work work = workOf(*program, *command);
    total.operations += work.operations;
    total.bytes += work.bytes;
    all += seconds;
  }

  Json rows = Json::array();
  for (const auto &[key, total] : totals) {
    const fb::Command &command = *total.first->command;
    const auto &outputs = *command.outputs();
    std::string result =
        outputs.size() ? total.first->program->tensor(outputs[outputs.size() - 1]).str() : "";
    rows.push_back({{"name", nameOf(command)},
                    {"calls", total.calls},
                    {"ms", total.seconds * 1e3},
                    {"share", total.seconds / all},
                    {"gflops", total.operations / total.seconds / 1e9},
                    {"gb_per_s", total.bytes / total.seconds / 1e9},
                    {"result", result},
                    {"source", flatbuffers::GetString(command.location())},
                    {"ops", opsOf(command)}});
  }
  std::sort(rows.begin(), rows.end(),
            [](const Json &a, const Json &b) { return a["ms"] > b["ms"]; });
  return rows;
}

/// The run in the middle: its parts add up, and it is neither lucky nor disturbed.
std::vector<Event> typicalRun(const Options &options, const Program &program,
                              std::span<const Tensor> inputs, std::span<const Tensor> results) {
  constexpr size_t mostKept = 101;
  std::vector<std::pair<double, std::vector<Event>>> runs(1);
  size_t count = 0;
  repeat(options, inputs, results, [&](void *const *from, void *const *to) {
    runs.resize(std::min(++count, mostKept));
    auto &[elapsed, events] = runs[(count - 1) % mostKept];
    events.clear();
    elapsed = 0;
    program.reset();
    Clock::time_point begin = Clock::now();
    program.run(from, to, [&](const fb::Command &command, void *const *) {
      double start = std::exchange(elapsed, secondsSince(begin));
      events.push_back({&program, &command, start, elapsed - start});
    });
  });
  std::ranges::sort(runs, {}, [](const auto &run) { return run.first; });
  return runs[runs.size() / 2].second;
}

} // namespace

void profileCommand(const Options &options) {
  auto [program, inputs] = prepareRun(options);
  std::deque<Program> stages;
  std::vector<Event> events;
  double seconds = 0;
  runStages(program, inputs, [&](const Program &stage, std::span<const Tensor> tensors) {
    std::vector<Tensor> results = stage(tensors);
    double before = seconds;
    for (Event event : typicalRun(options, stages.emplace_back(stage), tensors, results)) {
      event.start += before;
      seconds += event.seconds;
      events.push_back(event);
    }
    return results;
  });

  if (!options.output.empty() && (options.isOutputOfRank || ownRank() == 0))
    writeTrace(options.output, events);
  if (ownRank() != 0)
    return;
  Json rows = summarize(events);
  if (options.json) {
    std::cout << dump(rows);
    return;
  }
  std::cout << "name            calls        ms   share  GFLOP/s    GB/s  result, source and ops\n";
  for (const Json &row : rows) {
    auto text = [&](const char *key) { return printable(row[key].get<std::string>()); };
    auto number = [&](const char *key) { return row[key].get<double>(); };
    std::cout << llvm::formatv(
                     "{0,-15} {1,5:f0} {2,9:f3} {3,7:p1} {4,8:f1} {5,7:f1}  {6} {7} {8}\n",
                     text("name"), number("calls"), number("ms"), number("share"), number("gflops"),
                     number("gb_per_s"), text("result"), text("source"), text("ops"))
                     .str();
  }
  std::cout << llvm::formatv("{0,-21} {1,9:f3}\n", "total", seconds * 1e3).str();
}

} // namespace tenon::cli

// The `tenon` command: its arguments, and which subcommand they call.

#include "base/FileKind.h"
#include "runtime/ranks/Ranks.h"
#include "tools/Mains.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Values.h"

#include <CLI/CLI.hpp>
#include <charconv>

using namespace tenon::cli;

namespace {

/// `NAME=8x128`, or `NAME=` for rank 0.
void addShape(tenon::CompileOptions &options, const std::string &text) {
  size_t equals = text.rfind('=');
  bool valid = equals != std::string::npos && equals > 0;
  tenon::base::Dims shape;
  for (const char *at = text.c_str() + equals + 1; valid && *at;) {
    auto [end, error] = std::from_chars(at, text.c_str() + text.size(), shape.emplace_back());
    valid = error == std::errc() && shape.back() >= 0 && (!*end || (*end == 'x' && end[1]));
    at = *end ? end + 1 : end;
  }
  if (!valid)
    throw CLI::ValidationError("--shape", "expected the form arg0=8x128, given " + text);
  options.shapes[text.substr(0, equals)] = shape;
}

/// An option that takes one value each time that it is given.
CLI::Option *addList(CLI::App &command, const char *name, std::vector<std::string> &values,
                     const char *help) {
  return command.add_option(name, values, help)->allow_extra_args(false);
}

CLI::Option *addOption(CLI::App &command, const tenon::Option &option, tenon::Options &options) {
  std::string help(option.help);
  if (option.isFlag())
    return command.add_flag(option.flag(), options.*std::get<bool tenon::Options::*>(option.member),
                            help);
  std::string &text = options.*std::get<std::string tenon::Options::*>(option.member);
  CLI::Option *added = command.add_option(option.flag(), text, help);
  // If the value is forgotten, the next flag must not be taken for it.
  added->check([](const std::string &value) {
    return value.starts_with("--") ? "needs a value, but " + value + " follows" : "";
  });
  if (!std::empty(option.choices))
    added->check(
        CLI::IsMember(std::vector<std::string>(option.choices.begin(), option.choices.end())));
  return added;
}

/// The second configuration of `diff`. It is for the entry of the first, and is watched as that is.
void parseAgainst(const std::string &flags, Options &options) {
  static_cast<tenon::EntryOptions &>(options.against) = options.compile;
  CLI::App against;
  for (const tenon::Option &option : tenon::optionTable) {
    if (option.onlyWatches)
      tenon::setOption(options.against, option.name, option.in(options.compile));
    else
      addOption(against, option, options.against);
  }
  against.parse(flags);
}

void addMapFlag(CLI::App &command, Options &options) {
  command.add_flag("--mmap", options.load.mmap,
                   "Map files rather than read them; they must then not change");
}

void addLoadFlags(CLI::App &command, Options &options) {
  addMapFlag(command, options);
  command.add_flag("--no-native{false}", options.load.native,
                   "Refuse a program that holds machine code");
  command.add_flag_callback(
      "--verify", [&options] { options.load.verifyWeights = true; },
      "Check the weights' checksum even with --mmap");
  command
      .add_option("--max-memory", options.load.maxMemory,
                  "Bytes for a run, as in 8GB; by default the machine's")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true))
      ->check(CLI::PositiveNumber);
}

void addCompileFlags(CLI::App &command, Options &options, bool isForOneModel) {
  tenon::CompileOptions &compile = options.compile;
  std::vector<CLI::Option *> flags;
  for (const tenon::Option &option : tenon::optionTable)
    if (isForOneModel || !option.onlyWatches)
      flags.push_back(addOption(command, option, compile));
  flags.push_back(command.add_option("--entry", compile.entry, "The function to compile"));
  if (isForOneModel) {
    flags.push_back(addList(command, "--weights", options.weightFiles,
                            "A .safetensors or .npz file of arguments to make constant"));
    flags.push_back(
        addList(command, "--donate", compile.donate, "An argument that the program may overwrite"));
    flags.push_back(command.add_flag("--local-shards", compile.localShards,
                                     "A shard_map takes and gives each rank's shards"));
    flags.push_back(command.add_option("--shape", "An argument's shape, as in arg0=8x128")
                        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
                        ->each([&](const std::string &text) { addShape(compile, text); }));
  }
  for (CLI::Option *flag : flags)
    flag->group("Compiling")->each([&options, flag](const std::string &) {
      // A file with open dimensions takes shapes too.
      if (flag->get_name() != "--shape")
        options.compileFlag = flag->get_name();
    });
}

CLI::Option *addThreads(CLI::App &command, Options &options, const char *help) {
  return command.add_option("--threads", options.threads, help)->check(CLI::Range(1, 1024));
}

CLI::Option *addWorkaroundFlag(CLI::App &command, Options &options) {
  return addList(command, "--disable-workaround", options.disabled,
                 "One of those that `tenon workarounds` lists");
}

void addRunFlags(CLI::App &command, Options &options) {
  command.add_option("PROGRAM", options.file, "A .tenon file, or a model")->required();
  addList(command, "--input", options.positionalFiles,
          "A file of one tensor, for the next argument");
  addList(command, "--inputs", options.namedFiles,
          "A .safetensors or .npz file of named arguments");
  command.add_flag("--random", options.random, "Fill the other arguments with random values");
  command.add_option("--seed", options.seed, "The seed of --random; by default 0")
      ->needs("--random");
  addThreads(command, options, "By default, one for each CPU that the process may use");
  addLoadFlags(command, options);
  addCompileFlags(command, options, true);
}

/// Replaces `{rank}` and `-` in the paths.
void resolvePaths(Options &options) {
  auto setRank = [](std::string &path) {
    constexpr std::string_view field = "{rank}";
    std::string before = path;
    for (size_t at = 0; (at = path.find(field)) != std::string::npos;)
      path.replace(at, field.size(), std::to_string(tenon::runtime::ownRank()));
    return path != before;
  };
  options.isOutputOfRank = setRank(options.output);
  std::vector paths = {&options.file};
  for (auto *list : {&options.weightFiles, &options.positionalFiles, &options.namedFiles})
    for (std::string &path : *list)
      paths.push_back(&path);
  bool isTaken = false;
  for (std::string *path : paths) {
    setRank(*path);
    if (*path != "-")
      continue;
    tenon::base::require(!isTaken, "only one file can be standard input");
    isTaken = true;
    *path = "/dev/stdin";
  }
}

Status dispatch(int argc, char **argv) {
  Options options;
  CLI::App app("Compiles and runs machine-learning models.", "tenon");
  app.set_version_flag("--version", "tenon " TENON_VERSION);
  app.require_subcommand(0, 1);

  CLI::App &compile = *app.add_subcommand("compile", "Compile a model to a .tenon file");
  compile.add_option("MODEL", options.file, "A model, or - for standard input")->required();
  compile.add_option("-o,--output", options.output, "The .tenon file to write")->required();
  addMapFlag(compile, options);
  addCompileFlags(compile, options, true);

  CLI::App &run = *app.add_subcommand("run", "Run a program once, and print or save its results");
  addRunFlags(run, options);
  run.add_option("-o,--output", options.output,
                 "A .safetensors or .npz file, or .npy for a single result");

  CLI::App &bench = *app.add_subcommand("bench", "Time a program");
  CLI::App &profile =
      *app.add_subcommand("profile", "Time each kernel and library op of a program");
  for (CLI::App *timed : {&bench, &profile}) {
    addRunFlags(*timed, options);
    timed->add_option("--seconds", options.seconds, "How long to measure for; by default 1")
        ->check(CLI::Range(0.0, 1e6));
    timed->add_option("--runs", options.runs, "How many runs to measure, instead")
        ->check(CLI::Range(1, 100'000'000))
        ->excludes("--seconds");
    timed->add_flag("--json", options.json, "Print JSON");
  }
  profile.add_option("--trace", options.output, "Write one run as a trace that Perfetto opens");

  for (CLI::App *command : {&run, &bench, &profile}) {
    command->add_option("--device", options.device, "Where library ops run; by default the CPU")
        ->check(CLI::IsMember({"cpu", "tenstorrent"}));
    addWorkaroundFlag(*command, options);
  }
  CLI::App &workarounds =
      *app.add_subcommand("workarounds", "List the defects of TT-NN that Tenon works around");

  CLI::App &inspect = *app.add_subcommand("inspect", "Describe a program without running it");
  inspect.add_option("FILE", options.file, "A .tenon file, or a model")->required();
  inspect.add_flag("--json", options.json, "Print JSON");
  inspect.add_option("--graph", options.output, "Draw it in a .svg, .png, .pdf or .dot file")
      ->excludes("--json");
  addLoadFlags(inspect, options);
  addCompileFlags(inspect, options, true);
  addWorkaroundFlag(inspect, options)->excludes("--graph");
  inspect
      .add_option("--ttnn-release", options.ttnnRelease, "The release of TT-NN to describe it for")
      ->excludes("--graph");

  CLI::App &diff =
      *app.add_subcommand("diff", "Find the first op at which two configurations part");
  std::string against = "--target ttnn --exact";
  addRunFlags(diff, options);
  diff.add_option("--against", against, "The second configuration's flags")->capture_default_str();
  diff.add_option("--tolerance", options.tolerance,
                  "Of a tensor's largest value; 0 for equal values")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
  diff.add_flag("--nan", options.nan, "Instead, find the first op that makes a NaN or an infinity")
      ->excludes("--against", "--tolerance");

  CLI::App &check = *app.add_subcommand("check", "Run programs that check their own results");
  check.add_option("PATH", options.paths, "Files, and folders of .mlir files")->required();
  check.add_option("--timeout", options.timeout, "Seconds allowed for a file; by default 60")
      ->check(CLI::Range(1, 1'000'000));
  addThreads(check, options, "How many files to check at once; by default one for each CPU");
  addCompileFlags(check, options, false);

  try {
    app.parse(argc, argv);
    parseAgainst(against, options);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? Success : BadUsage;
  }
  resolvePaths(options);
  if (options.device != "cpu" && !app.get_subcommands().front()->count("--target"))
    options.compile.target = "ttnn";
  if (app.get_subcommands().size() == 1 && !check && !workarounds)
    options.contents = openInput(options, options.file);
  if (tenon::base::kindOf(options.contents.text()) == tenon::base::FileKind::TorchArchive)
    convertArchive(options);
  if (compile)
    compileCommand(options);
  else if (run)
    runCommand(options);
  else if (bench)
    benchCommand(options);
  else if (profile)
    profileCommand(options);
  else if (inspect)
    inspectCommand(options);
  else if (workarounds)
    workaroundsCommand();
  else if (diff)
    return diffCommand(options) ? Success : BadInput;
  else if (check)
    return checkCommand(options);
  else {
    std::cerr << app.help();
    return BadUsage;
  }
  return Success;
}

} // namespace

int tenon::tenonMain(int argc, char **argv) {
  using namespace tenon::runtime;
  reportCrashes();
  // A write then fails, with a cause.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    Status status = dispatch(argc, argv);
    require(std::cout.flush().good(), "cannot write to standard output");
    return status;
  } catch (const std::exception &error) {
    std::cerr << join(isExpected(error) ? "tenon: error: " : "tenon: internal error: ",
                      rankCount() > 1 ? join("rank ", ownRank(), ": ") : "",
                      printable(messageOf(error)), '\n');
    return isExpected(error) ? BadInput : OwnFault;
  }
}

// The options of a compile. A new one needs a member and a row here, and nothing else: the command,
// Python, PyTorch, the JAX device and the cache all read the table. It is all inline, since the JAX
// device uses it before it loads the compiler.
#pragma once

#include "base/Error.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <variant>

namespace tenon {

inline std::string dumpFolderOfEnvironment() {
  const char *folder = std::getenv("TENON_DUMP_IR");
  return folder ? folder : "";
}

/// `optionTable` says what each means.
struct Options {
  std::string target = "cpu";
  std::string cpu;
  bool exact = false;
  std::string weightType;
  std::string tosaCast = "spec";
  std::string dumpIr = dumpFolderOfEnvironment();
  bool timePasses = false;
};

/// An option is a flag, which is on or off, or has a text.
using OptionValue = std::variant<bool, std::string>;

struct Option {
  /// As Python spells it. The command has `--weight-type` for `weight_type`.
  std::string_view name;
  std::variant<bool Options::*, std::string Options::*> member;
  std::string_view help;
  /// The texts that it may have beside its default. If there are none, it may have any.
  std::initializer_list<std::string_view> choices = {};
  /// The front end that it is for; empty if it is for all.
  std::string_view frontend = {};
  /// It shows what the compiler does, and leaves the program as it is.
  bool onlyWatches = false;

  bool isFlag() const { return std::holds_alternative<bool Options::*>(member); }

  OptionValue in(const Options &options) const {
    return std::visit([&](auto field) { return OptionValue(options.*field); }, member);
  }

  std::string flag() const {
    std::string text = base::join("--", name);
    std::ranges::replace(text, '_', '-');
    return text;
  }
};

inline constexpr Option optionTable[] = {
    {.name = "target",
     .member = &Options::target,
     .help = "Generated kernels (default), or TT-NN's ops",
     .choices = {"cpu", "ttnn"}},
    {.name = "cpu", .member = &Options::cpu, .help = "LLVM's name of the CPU; by default this one"},
    {.name = "exact",
     .member = &Options::exact,
     .help = "Leave out the rewrites that change rounding"},
    {.name = "weight_type",
     .member = &Options::weightType,
     .help = "Store weights narrower",
     .choices = {"bf16", "int8", "int4"}},
    {.name = "tosa_cast",
     .member = &Options::tosaCast,
     .help = "As TOSA 1.0 has it (default), or as MLIR did from 2021",
     .choices = {"spec", "legacy"},
     .frontend = "TOSA"},
    {.name = "dump_ir",
     .member = &Options::dumpIr,
     .help = "A folder for the IR after each phase, with LLVM IR and assembly",
     .onlyWatches = true},
    {.name = "time_passes",
     .member = &Options::timePasses,
     .help = "Print the time of each phase and pass",
     .onlyWatches = true},
};

/// `a, b and c`.
template <class Items, class Projection = std::identity>
std::string listOf(const Items &items, Projection project = {}) {
  std::string text;
  size_t left = std::size(items);
  for (const auto &item : items) {
    --left;
    text += std::invoke(project, item);
    text += left > 1 ? ", " : left == 1 ? " and " : "";
  }
  return text;
}

/// Throws if there is none.
inline const Option &optionNamed(std::string_view name) {
  const Option *option = std::ranges::find(optionTable, name, &Option::name);
  if (option == std::end(optionTable))
    base::fail("Tenon has no option ", name, "; its options are ",
               listOf(optionTable, &Option::name));
  return *option;
}

/// For a value of another type than the option's.
[[noreturn]] inline void refuseTypeFor(const Option &option) {
  base::fail("the option ", option.name, " must be ",
             option.isFlag() ? "True or False" : "a string");
}

/// Throws if there is no such option, or if it cannot have this value.
inline void setOption(Options &options, std::string_view name, const OptionValue &value) {
  const Option &option = optionNamed(name);
  if (option.isFlag() != std::holds_alternative<bool>(value))
    refuseTypeFor(option);
  if (option.isFlag()) {
    options.*std::get<bool Options::*>(option.member) = std::get<bool>(value);
    return;
  }

  const auto &text = std::get<std::string>(value);
  bool isFree = std::empty(option.choices) || value == option.in(Options());
  if (!isFree && std::ranges::count(option.choices, text) == 0)
    base::fail("unknown ", name, " `", text, "`; the choices are ", listOf(option.choices));
  if (text.find('\0') != std::string::npos)
    base::fail("the option ", name, " holds a null character");
  options.*std::get<std::string Options::*>(option.member) = text;
}

} // namespace tenon

// `tenon inspect`: one description of a file, printed as JSON or as text.

#include "devices/tenstorrent/Placement.h"
#include "format/Elementwise.h"
#include "runtime/Commands.h"
#include "runtime/Sizes.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Values.h"

#include "llvm/ADT/StringExtras.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace tenon::cli {

using namespace runtime;
using Json = nlohmann::ordered_json;

namespace {

Json describe(const fb::Block &block, const Program &loaded, const device::Setup &setup);

/// A number, or `?` if it depends on the call. The formulas of offsets and of task counts are too
/// long to read, and `--shape` shows their values.
Json describeSize(int64_t stored, const Program &loaded) {
  if (!loaded.isOpen())
    return loaded.resolve(stored);
  return stored >= 0 ? Json(stored) : Json("?");
}

bool suitsDevice(const fb::Program &program) {
  return flatbuffers::GetString(program.target()) == "ttnn" && !program.symbols();
}

std::string text(const Json &value) {
  return value.is_string() ? printable(value.get<std::string>()) : value.dump();
}

Json describe(const flatbuffers::Vector<uint32_t> &numbers, const Program &loaded) {
  const fb::Program &program = loaded.flatbuffer();
  Json tensors = Json::array();
  for (uint32_t number : numbers) {
    const fb::Tensor &tensor = *program.tensors()->Get(number);
    std::string place = tensor.space() == fb::Space::Arena     ? "arena"
                        : tensor.space() == fb::Space::Weights ? "weights"
                        : tensor.space() == fb::Space::Result
                            ? join("result", tensor.index())
                            : join("arg", program.inputs()->Get(tensor.index())->position());
    Json offset = describeSize(tensor.offset(), loaded);
    tensors.push_back({{"type", loaded.tensor(number).str()},
                       {"place", offset == 0 ? place : join(place, '+', text(offset))}});
  }
  return tensors;
}

Json describe(const fb::Command &command, const Program &loaded, const device::Setup &setup) {
  const fb::Program &program = loaded.flatbuffer();
  Json json{{"op", fb::EnumNameOp(command.op_type())}};
  Json inputs = describe(*command.inputs(), loaded), blocks;
  if (const auto *eltwise = command.op_as_EltwiseOp()) {
    json["kind"] = fb::EnumNameEltwiseOpType(eltwise->type());
    if (const auto *clamp = eltwise->params_as_ClampOpParams(); clamp && !inputs.empty()) {
      TensorType type{program.tensors()->Get(command.inputs()->Get(0))->type(), {}};
      auto text = [&](const fb::Scalar *bound) {
        return formatElement({type, Buffer::borrow(bound, sizeof *bound)}, 0);
      };
      json.update(
          {{"params", "ClampOpParams"}, {"min", text(clamp->min())}, {"max", text(clamp->max())}});
    }
  } else if (const auto *movement = command.op_as_DataMovementOp()) {
    json["params"] = fb::EnumNameDataMovementOpParams(movement->params_type());
  } else if (const auto *reduction = command.op_as_ReductionOp()) {
    json["kind"] = fb::EnumNameEltwiseOpType(reduction->combiner());
  } else if (const auto *pooling = command.op_as_PoolingOp()) {
    json["kind"] = fb::EnumNameEltwiseOpType(pooling->combiner());
  } else if (const auto *algebra = command.op_as_LinearAlgebraOp()) {
    json["kind"] = fb::EnumNameLinearAlgebraOpType(algebra->type());
  } else if (const auto *collective = command.op_as_CollectiveOp()) {
    json["kind"] = fb::EnumNameCollectiveOpType(collective->type());
    json["group_size"] = collective->group_size();
  } else if (const auto *check = command.op_as_CheckOp()) {
    json["message"] = check->message()->str();
  } else if (const auto *kernel = command.op_as_KernelOp()) {
    json.update({{"symbol", kernel->symbol()->str()},
                 {"tasks", describeSize(kernel->tasks(), loaded)},
                 {"ops", flatbuffers::GetString(kernel->ops())}});
  } else if (command.op_as_CompositeOp()) {
    json["kind"] = opsOf(command);
  }
  for (const fb::Block *block : blocksOf(command))
    blocks.push_back(describe(*block, loaded, setup));
  json["location"] = flatbuffers::GetString(command.location());
  if (suitsDevice(program)) {
    device::Call call(command, program, setup);
    json["runs_on"] = call.declinedBecause.empty()  ? "device"
                      : command.op_as_CompositeOp() ? "parts"
                                                    : "host";
    json["because"] = call.declinedBecause;
    json["precision"] = call.precision();
    json["workarounds"] = llvm::join(call.workarounds, ",");
  }
  json["inputs"] = inputs;
  json["outputs"] = describe(*command.outputs(), loaded);
  if (!blocks.empty())
    json["blocks"] = std::move(blocks);
  return json;
}

Json describe(const fb::Block &block, const Program &loaded, const device::Setup &setup) {
  Json commands = Json::array();
  for (const fb::Command *command : *block.commands())
    commands.push_back(describe(*command, loaded, setup));
  return commands;
}

Json describeSymbols(const Program &loaded) {
  const fb::Program &program = loaded.flatbuffer();
  Json json{{"symbols", Json::array()}, {"constraints", Json::array()}};
  for (const fb::Symbol *symbol : *program.symbols())
    json["symbols"].push_back({{"name", symbol->name()->str()},
                               {"input", loaded.inputs()[symbol->input()].label},
                               {"dim", symbol->dim()}});
  for (size_t i = 0; i < flatbuffers::VectorLength(program.constraints()); ++i) {
    const fb::Constraint &constraint = *program.constraints()->Get(i);
    std::string formula = runtime::describeSize(program, ~int64_t{constraint.value()});
    json["constraints"].push_back(
        {{"holds", formula + (constraint.is_equation() ? " == 0" : " >= 0")},
         {"assumed", constraint.is_assumption()}});
  }
  return json;
}

Json describe(const Program &loaded, const device::Setup &setup) {
  const fb::Program &program = loaded.flatbuffer();
  if (program.stages()) {
    Json stages;
    for (const Program &stage : loaded.stages())
      stages.push_back(describe(stage, setup));
    return {{"version", program.version()}, {"stages", stages}};
  }
  Json json{{"version", program.version()},
            {"target", flatbuffers::GetString(program.target())},
            {"ranks", program.ranks()},
            {"arena_bytes", describeSize(program.arena_bytes(), loaded)},
            {"weights_bytes", program.weights_bytes()}};
  if (suitsDevice(program))
    json.update({{"ttnn_release", setup.release.str()},
                 {"crossings", device::countCrossings(program, setup)}});
  if (const fb::NativeLibrary *native = program.native()) {
    json["code_bytes"] = native->code()->size();
    json["cpu"] = native->cpu()->str();
    for (const flatbuffers::String *feature : *native->features())
      json["features"].push_back(feature->str());
  }
  if (program.symbols())
    json.update(describeSymbols(loaded));
  json.update({{"inputs", Json::array()}, {"results", Json::array()}});
  for (const Input &input : loaded.inputs())
    json["inputs"].push_back({{"label", input.label},
                              {"type", input.str()},
                              {"name", input.name},
                              {"donated", input.donated}});
  for (const Result &result : loaded.results())
    json["results"].push_back(
        {{"label", join("result", json["results"].size())},
         {"type", result.str()},
         {"name", result.name},
         {"in_input", result.inInput < 0 ? "" : loaded.inputs()[result.inInput].label}});
  json["commands"] = describe(*program.body(), loaded, setup);
  return json;
}

/// An object's plain fields on one line, the first without its key; its lists go below it.
void printEntry(const Json &entry, const std::string &indent) {
  std::cout << indent << text(entry.front());
  for (auto field = std::next(entry.begin()); field != entry.end(); ++field)
    if (field->is_primitive() && !text(*field).empty() && *field != false)
      std::cout << ' ' << field.key() << '=' << text(*field);
  std::cout << '\n';
  for (auto [key, arrow] : {std::pair{"inputs", "  <- "}, std::pair{"outputs", "  -> "}})
    for (const Json &tensor : entry.value(key, Json()))
      std::cout << indent << arrow << text(tensor["type"]) << ' ' << text(tensor["place"]) << '\n';
  for (const Json &block : entry.value("blocks", Json())) {
    std::cout << indent << "  block\n";
    for (const Json &command : block)
      printEntry(command, indent + "    ");
  }
}

void printProgram(const Json &json) {
  for (const auto &item : json.items()) {
    const Json &value = item.value();
    std::cout << item.key() << ':';
    if (value.is_array() && (value.empty() || value[0].is_object())) {
      std::cout << '\n';
      for (const Json &entry : value)
        printEntry(entry, "  ");
    } else {
      for (const Json &part : value)
        std::cout << ' ' << text(part);
      std::cout << '\n';
    }
  }
}

} // namespace

void workaroundsCommand() {
  for (const device::Workaround &each : device::workarounds())
    std::cout << each.name << "\n  " << each.reason << "\n  For " << each.releases()
              << (each.issues.empty() ? "" : "; tt-metal's issues: ") << each.issues << '\n';
}

void inspectCommand(const Options &options) {
  Program program = loadForDescribing(options);
  require(options.output.empty() || program.stages().empty(),
          "the program has stages, since its sizes depend on values, and cannot be drawn");
  if (!options.output.empty())
    return writeGraph(program, options.output);
  device::requireKnown(options.disabled);
  bool isForTTNN = flatbuffers::GetString(program.flatbuffer().target()) == "ttnn";
  require(isForTTNN || (options.disabled.empty() && options.ttnnRelease.empty()),
          "workarounds are only for a program that was compiled with --target ttnn");
  Json json =
      describe(program, isForTTNN ? device::chooseSetup(options.ttnnRelease, options.disabled)
                                  : device::Setup());
  if (options.json) {
    std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
    return;
  }
  if (program.stages().empty())
    return printProgram(json);
  for (const auto &[number, stage] : json["stages"].items()) {
    std::cout << "stage " << number << '\n';
    printProgram(stage);
  }
}

} // namespace tenon::cli

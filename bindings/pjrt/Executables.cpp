// Compiling JAX's programs, describing them and running them.
#include "base/Interrupt.h"
#include "bindings/pjrt/Api.h"
#include "bindings/pjrt/Options.h"
#include "compiler/driver/Cache.h"
#include "format/program_generated.h"
#include "runtime/Program.h"

#include <algorithm>
#include <dlfcn.h>

using namespace tenon::runtime;

/// A program, and its results as the lists that PJRT asks for.
struct PJRT_Executable {
  explicit PJRT_Executable(const Program &program) : program(program) {
    for (const Result &result : program.results()) {
      types.push_back(tenon::pjrt::toPjrtType(result.type.element));
      dims.insert(dims.end(), result.type.shape.begin(), result.type.shape.end());
      ranks.push_back(result.type.rank());
    }
    size_t most = std::max(program.inputs().size(), types.size());
    kinds.assign(most, tenon::pjrt::memoryKind.data());
    kindSizes.assign(most, tenon::pjrt::memoryKind.size());
  }

  Program program;
  std::vector<PJRT_Buffer_Type> types;
  Dims dims;
  std::vector<size_t> ranks, kindSizes;
  std::vector<const char *> kinds;
};

struct PJRT_LoadedExecutable : PJRT_Executable {
  using PJRT_Executable::PJRT_Executable;
  bool isDeleted = false;
};

namespace tenon::pjrt {
namespace {

/// JAX loads every installed plugin, and a script that does not use this one should not load LLVM.
decltype(&compileCached) loadCompiler() {
  void *library = dlopen("libtenon-compiler.so", RTLD_LAZY);
  void *entry = library ? dlsym(library, "tenonCompileCached") : nullptr;
  if (!entry)
    fail("cannot load Tenon's compiler: ", dlerror());
  return reinterpret_cast<decltype(&tenonCompileCached)>(entry)();
}

void compileProgram(PJRT_Client_Compile_Args &a) {
  DelayFork delay;
  static const auto compileCached = loadCompiler();
  require(std::string_view(a.program->format, a.program->format_size) == "mlir",
          "Tenon compiles StableHLO, not HLO");
  CompileOptions options = parseCompileOptions({a.compile_options, a.compile_options_size});
  Program program(compileCached({a.program->code, a.program->code_size}, "<jax>", options));
  program.prepare();
  a.executable = new PJRT_LoadedExecutable(program);
}

void execute(PJRT_LoadedExecutable_Execute_Args &a) {
  const Program &program = a.executable->program;
  const std::vector<Input> &inputs = program.inputs();
  if (a.num_devices != 1 || a.num_args != inputs.size())
    fail("expected ", inputs.size(), " arrays on one device, given ", a.num_args, " on ",
         a.num_devices);
  std::vector<Buffer> memory;
  memory.reserve(inputs.size() + program.results().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].check(a.argument_lists[0][i]->type);
    memory.push_back(a.argument_lists[0][i]->share());
  }
  for (const Result &result : program.results())
    memory.push_back(result.inInput < 0 ? Buffer::recycle(result.type.bytes()) : Buffer());

  std::span kept(a.options->non_donatable_input_indices,
                 a.options->num_non_donatable_input_indices);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].donated)
      continue;
    if (std::ranges::find(kept, int64_t(i)) == kept.end())
      a.argument_lists[0][i]->drop("it was donated");
    if (!memory[i].isUnique())
      memory[i] = Buffer::copyOf(memory[i].span());
  }

  std::vector<void *> data(memory.size());
  std::ranges::transform(memory, data.begin(), &Buffer::data);
  bool interrupted = false;
  try {
    program.run(data.data(), data.data() + inputs.size());
  } catch (const Error &error) {
    // An error of JAX's would overtake the KeyboardInterrupt that Python is about to raise.
    interrupted = error.what() == std::string_view(interruptedMessage);
    if (!interrupted)
      throw;
  }
  for (size_t i = 0; i < program.results().size(); ++i) {
    const Result &result = program.results()[i];
    a.output_lists[0][i] = new PJRT_Buffer(
        {result.type, memory[result.inInput < 0 ? inputs.size() + i : result.inInput]});
    if (interrupted)
      a.output_lists[0][i]->drop("its computation was interrupted");
  }
  if (a.device_complete_events)
    a.device_complete_events[0] = readyEvent();
}

void describeMemory(PJRT_Executable_GetCompiledMemoryStats_Args &a) {
  const Program &program = a.executable->program;
  const fb::Program &file = program.flatbuffer();
  // All members after `executable` are figures, and the caller's version may have fewer.
  auto *figures = reinterpret_cast<std::byte *>(&a.generated_code_size_in_bytes);
  std::fill(figures, reinterpret_cast<std::byte *>(&a) + a.struct_size, std::byte());
  a.generated_code_size_in_bytes = file.weights_offset() + file.weights_bytes();
  a.temp_size_in_bytes = file.arena_bytes();
  for (const Input &input : program.inputs())
    a.argument_size_in_bytes += input.type.bytes();
  for (const Result &result : program.results()) {
    a.output_size_in_bytes += result.type.bytes();
    a.alias_size_in_bytes += result.inInput < 0 ? 0 : result.type.bytes();
  }
}

} // namespace

void defineExecutables(PJRT_Api &api) {
  define(api.PJRT_Client_Compile, [](auto &a) { compileProgram(a); });
  define(api.PJRT_LoadedExecutable_Execute, [](auto &a) { execute(a); });
  auto destroy = [](auto &a) { delete a.executable; };
  define(api.PJRT_Executable_Destroy, destroy);
  define(api.PJRT_LoadedExecutable_Destroy, destroy);
  define(api.PJRT_LoadedExecutable_Delete, [](auto &a) { a.executable->isDeleted = true; });
  define(api.PJRT_LoadedExecutable_IsDeleted,
         [](auto &a) { a.is_deleted = a.executable->isDeleted; });
  define(api.PJRT_LoadedExecutable_GetExecutable,
         [](auto &a) { a.executable = new PJRT_Executable(a.loaded_executable->program); });

  define(api.PJRT_LoadedExecutable_AddressableDevices, [](auto &a) {
    a.addressable_devices = &theDevice();
    a.num_addressable_devices = 1;
  });
  define(api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds, [](auto &a) {
    static PJRT_LogicalDeviceIds first{};
    a.addressable_device_logical_ids = &first;
    a.num_addressable_device_logical_ids = 1;
  });
  define(api.PJRT_LoadedExecutable_GetDeviceAssignment, [](auto &a) {
    // A DeviceAssignmentProto of one replica and one computation, on device 0.
    using namespace std::literals;
    give("\x08\x01\x10\x01\x1a\x03\x0a\x01\x00"sv, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_device_assignment = nullptr;
    a.serialized_device_assignment_deleter = [](PJRT_DeviceAssignmentSerialized *) {};
  });

  define(api.PJRT_Executable_Name,
         [](auto &a) { give("main", a.executable_name, a.executable_name_size); });
  define(api.PJRT_Executable_NumReplicas, [](auto &a) { a.num_replicas = 1; });
  define(api.PJRT_Executable_NumPartitions, [](auto &a) { a.num_partitions = 1; });
  define(api.PJRT_Executable_NumOutputs,
         [](auto &a) { a.num_outputs = a.executable->types.size(); });
  define(api.PJRT_Executable_OutputElementTypes, [](auto &a) {
    a.output_types = a.executable->types.data();
    a.num_output_types = a.executable->types.size();
  });
  define(api.PJRT_Executable_OutputDimensions, [](auto &a) {
    a.num_outputs = a.executable->types.size();
    a.dims = a.executable->dims.data();
    a.dim_sizes = a.executable->ranks.data();
  });
  define(api.PJRT_Executable_OutputMemoryKinds, [](auto &a) {
    a.num_outputs = a.executable->types.size();
    a.memory_kinds = a.executable->kinds.data();
    a.memory_kind_sizes = a.executable->kindSizes.data();
  });
  define(api.PJRT_Executable_ParameterMemoryKinds, [](auto &a) {
    a.num_parameters = a.executable->program.inputs().size();
    a.memory_kinds = a.executable->kinds.data();
    a.memory_kind_sizes = a.executable->kindSizes.data();
  });
  define(api.PJRT_Executable_SizeOfGeneratedCodeInBytes,
         [](auto &a) { a.size_in_bytes = a.executable->program.flatbuffer().weights_offset(); });
  define(api.PJRT_Executable_GetCompiledMemoryStats, [](auto &a) { describeMemory(a); });
}

} // namespace tenon::pjrt

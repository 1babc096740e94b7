#include "bindings/pjrt/Executables.h"

#include "runtime/Commands.h"

#include <numeric>
#include <protozero/pbf_writer.hpp>

using namespace tenon::runtime;

namespace tenon::pjrt {
namespace {

/// As XLA's OpSharding, in which an empty message means that each device has the whole.
std::string serializeSharding(const Placement &placement) {
  enum Field : uint8_t { Type = 1, Tiles = 3, Devices = 4, LastIsReplicated = 6 };
  constexpr int tiled = 3;
  std::string message;
  if (placement.isWhole())
    return message;
  Dims devices(placement.tileOfDevice.size());
  std::iota(devices.begin(), devices.end(), 0);
  std::ranges::sort(devices, {},
                    [&](int64_t id) { return std::pair(placement.tileOfDevice[id], id); });
  Dims tiles = placement.tiles;
  int64_t copies = std::ranges::count(placement.tileOfDevice, 0);
  if (copies > 1)
    tiles.push_back(copies);

  protozero::pbf_writer writer(message);
  writer.add_enum(Type, tiled);
  writer.add_packed_int64(Tiles, tiles.begin(), tiles.end());
  writer.add_packed_int64(Devices, devices.begin(), devices.end());
  writer.add_bool(LastIsReplicated, copies > 1);
  return message;
}

TensorType shardOf(const TensorType &whole, const Placement &placement) {
  TensorType shard = whole;
  for (size_t dim = 0; dim < placement.tiles.size(); ++dim) {
    if (dim >= whole.shape.size() || whole.shape[dim] % placement.tiles[dim] != 0)
      fail("dimension ", dim, " of ", whole.str(), " does not fit ", placement.tiles[dim],
           " shards");
    shard.shape[dim] /= placement.tiles[dim];
  }
  return shard;
}

template <class Ports>
std::vector<TensorType> typesOfPorts(const Ports &ports) {
  std::vector<TensorType> types;
  for (const Port &port : ports)
    types.push_back(port.type);
  return types;
}

void describeMemory(PJRT_Executable_GetCompiledMemoryStats_Args &a) {
  const Compiled &compiled = *a.executable->compiled;
  const fb::Program &file = compiled.program.flatbuffer();
  clearFrom(a, a.generated_code_size_in_bytes);
  a.generated_code_size_in_bytes = file.weights_offset() + file.weights_bytes();
  a.temp_size_in_bytes = file.arena_bytes();
  for (const Slot &parameter : compiled.parameters.all)
    a.argument_size_in_bytes += parameter.shard.bytes();
  for (const Slot &result : compiled.results.all) {
    a.output_size_in_bytes += result.shard.bytes();
    if (!result.isToken && compiled.program.results()[result.number].inInput >= 0)
      a.alias_size_in_bytes += result.shard.bytes();
  }
}

/// Like XLA, it counts the body of a loop once.
std::vector<PJRT_NamedValue> costsOf(const Program &program) {
  PJRT_NamedValue operations = namedValue("flops", PJRT_NamedValue_kFloat);
  PJRT_NamedValue bytes = namedValue("bytes accessed", PJRT_NamedValue_kFloat);
  Work total;
  forEachComputation(*program.flatbuffer().body(), [&](const fb::Command &command) {
    Work work = workOf(program, command);
    total.operations += work.operations;
    total.bytes += work.bytes;
  });
  operations.float_value = float(total.operations);
  bytes.float_value = float(total.bytes);
  return {operations, bytes};
}

/// JAX can show only HLO, so it is given the program that it gave. It asks for the size first.
void giveSource(const Compiled &compiled, PJRT_Program &program) {
  give("mlir", program.format, program.format_size);
  if (program.code)
    compiled.source.copy(program.code, program.code_size);
  program.code_size = compiled.source.size();
}

void defineLoaded(PJRT_Api &api) {
  define(api.PJRT_LoadedExecutable_Destroy, [](auto &a) { delete a.executable; });
  define(api.PJRT_LoadedExecutable_Delete, [](auto &a) { a.executable->isDeleted = true; });
  define(api.PJRT_LoadedExecutable_IsDeleted,
         [](auto &a) { a.is_deleted = a.executable->isDeleted; });
  define(api.PJRT_LoadedExecutable_GetExecutable,
         [](auto &a) { a.executable = new PJRT_Executable{a.loaded_executable->compiled}; });
  define(api.PJRT_LoadedExecutable_AddressableDevices, [](auto &a) {
    give(a.executable->compiled->devices, a.addressable_devices, a.num_addressable_devices);
  });
  define(api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds, [](auto &a) {
    give(a.executable->compiled->logicalIds, a.addressable_device_logical_ids,
         a.num_addressable_device_logical_ids);
  });
  define(api.PJRT_LoadedExecutable_GetDeviceAssignment, [](auto &a) {
    give(a.executable->compiled->assignment.message, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_device_assignment = nullptr;
    a.serialized_device_assignment_deleter = [](PJRT_DeviceAssignmentSerialized *) {};
  });
}

void defineSlots(PJRT_Api &api) {
  define(api.PJRT_Executable_NumOutputs,
         [](auto &a) { a.num_outputs = a.executable->compiled->results.all.size(); });
  define(api.PJRT_Executable_OutputElementTypes, [](auto &a) {
    give(a.executable->compiled->results.elementTypes, a.output_types, a.num_output_types);
  });
  define(api.PJRT_Executable_OutputDimensions, [](auto &a) {
    give(a.executable->compiled->results.ranks, a.dim_sizes, a.num_outputs);
    a.dims = a.executable->compiled->results.dims.data();
  });
  define(api.PJRT_Executable_OutputMemoryKinds, [](auto &a) {
    const TextList &kinds = a.executable->compiled->results.memoryKinds;
    kinds.give(a.memory_kinds, a.memory_kind_sizes, a.num_outputs);
  });
  define(api.PJRT_Executable_ParameterMemoryKinds, [](auto &a) {
    const TextList &kinds = a.executable->compiled->parameters.memoryKinds;
    kinds.give(a.memory_kinds, a.memory_kind_sizes, a.num_parameters);
  });

  static PJRT_Shardings_Extension shardings;
  addExtension(api, shardings, PJRT_Extension_Type_Shardings);
  define(shardings.PJRT_Shardings_PJRT_Executable_OutputShardings, [](auto &a) {
    a.executable->compiled->results.shardings.give(a.shardings, a.sharding_sizes, a.num_outputs);
  });
  define(shardings.PJRT_Shardings_PJRT_Executable_ParameterShardings, [](auto &a) {
    const TextList &list = a.executable->compiled->parameters.shardings;
    list.give(a.shardings, a.sharding_sizes, a.num_parameters);
  });
}

} // namespace

Slots::Slots(const std::vector<Placement> &placements, const std::vector<TensorType> &types) {
  size_t number = 0;
  for (const Placement &placement : placements) {
    TensorType whole = placement.isToken ? TensorType{ElementType::Bool, {0}} : types.at(number);
    TensorType shard = shardOf(whole, placement);
    all.push_back({placement, number, whole, shard, findMemoryKind(placement.memoryKind)});
    number += !placement.isToken;

    Dims shape = placement.isToken ? Dims() : shard.shape;
    elementTypes.push_back(placement.isToken ? PJRT_Buffer_Type_TOKEN : toPjrtType(whole.element));
    dims.insert(dims.end(), shape.begin(), shape.end());
    ranks.push_back(shape.size());
    memoryKinds.add(placement.memoryKind);
    shardings.add(serializeSharding(placement));
    layouts.push_back(&ownedLayouts.emplace_back(placement.minorToMajor, shape.size()));
  }
}

Compiled::Compiled(const Program &program, const Boundary &boundary, std::string_view source,
                   std::string_view options, const PJRT_Client &client)
    : program(program), parameters(boundary.parameters, typesOfPorts(program.inputs())),
      results(boundary.results, typesOfPorts(program.results())), source(source), options(options),
      assignment(parseDeviceAssignment(options)) {
  for (int rank = 0; rank < std::ssize(assignment.ids); ++rank) {
    devices.push_back(client.device(assignment.ids[rank]));
    logicalIds.push_back({rank / assignment.partitions, rank % assignment.partitions});
  }
  if (program.ranks() != 1 && program.ranks() != std::ssize(devices))
    fail("the program is for ", program.ranks(), " devices, but is given ", devices.size());
  for (const Slots *slots : {&parameters, &results})
    for (const Slot &slot : slots->all)
      require(slot.isWhole() || slot.tileOfDevice.size() == devices.size(),
              "a sharding's mesh does not have the program's devices");
}

void defineExecutables(PJRT_Api &api) {
  defineLoaded(api);
  defineSlots(api);
  define(api.PJRT_Executable_Destroy, [](auto &a) { delete a.executable; });
  define(api.PJRT_Executable_Name,
         [](auto &a) { give("main", a.executable_name, a.executable_name_size); });
  define(api.PJRT_Executable_NumReplicas,
         [](auto &a) { a.num_replicas = a.executable->compiled->assignment.replicas; });
  define(api.PJRT_Executable_NumPartitions,
         [](auto &a) { a.num_partitions = a.executable->compiled->assignment.partitions; });
  define(api.PJRT_Executable_GetCompileOptions, [](auto &a) {
    give(a.executable->compiled->options, a.serialized_bytes, a.serialized_bytes_size);
    a.serialized_compile_options = nullptr;
    a.serialized_compile_options_deleter = [](PJRT_SerializedCompileOptions *) {};
  });
  define(api.PJRT_Executable_SizeOfGeneratedCodeInBytes, [](auto &a) {
    a.size_in_bytes = a.executable->compiled->program.flatbuffer().weights_offset();
  });
  define(api.PJRT_Executable_GetCompiledMemoryStats, [](auto &a) { describeMemory(a); });
  define(api.PJRT_Executable_GetCostAnalysis, [](auto &a) {
    if (a.executable->costs.empty())
      a.executable->costs = costsOf(a.executable->compiled->program);
    give(a.executable->costs, a.properties, a.num_properties);
  });
  define(api.PJRT_Executable_OptimizedProgram,
         [](auto &a) { giveSource(*a.executable->compiled, *a.program); });
}

} // namespace tenon::pjrt

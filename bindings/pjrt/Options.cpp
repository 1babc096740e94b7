#include "bindings/pjrt/Options.h"

#include <optional>
#include <protozero/pbf_reader.hpp>

namespace tenon::pjrt {
namespace {

// The numbers of the fields that are read, by message.
enum CompileOptionsProto : uint8_t { BuildOptions = 3, EnvOptionOverrides = 7 };
enum ExecutableBuildOptionsProto : uint8_t { Assignment = 9 };
enum DeviceAssignmentProto : uint8_t { ComputationDevices = 3 };
enum ComputationDevice : uint8_t { ReplicaDeviceIds = 1 };
enum MapEntry : uint8_t { Key = 1, Value = 2 };
enum OptionOverrideProto : uint8_t { String = 1, Bool = 2 };

constexpr auto bytes = protozero::pbf_wire_type::length_delimited;

/// Empty for a number, which no option takes.
std::optional<OptionValue> parseValue(protozero::pbf_reader message) {
  if (protozero::pbf_reader field = message; field.next(String, bytes))
    return field.get_string();
  if (message.next(Bool, protozero::pbf_wire_type::varint))
    return message.get_bool();
  return std::nullopt;
}

void applyEntry(const protozero::pbf_reader &entry, CompileOptions &options) {
  protozero::pbf_reader keyField = entry, valueField = entry;
  std::string name = keyField.next(Key, bytes) ? keyField.get_string() : "";
  // A script that was written for XLA still runs.
  if (name.starts_with("xla_"))
    return printWarning("XLA's option " + name + " has no effect in Tenon");
  std::optional<OptionValue> value;
  if (valueField.next(Value, bytes))
    value = parseValue(valueField.get_message());
  if (!value)
    refuseTypeFor(optionNamed(name));
  setOption(options, name, *value);
}

} // namespace

CompileOptions parseCompileOptions(std::string_view message) {
  CompileOptions options;
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next(EnvOptionOverrides, bytes))
    applyEntry(reader.get_message(), options);
  return options;
}

DeviceAssignment parseDeviceAssignment(std::string_view message) {
  DeviceAssignment assignment;
  protozero::pbf_reader reader(message.data(), message.size());
  if (reader.next(BuildOptions, bytes))
    if (protozero::pbf_reader build = reader.get_message(); build.next(Assignment, bytes))
      assignment.message = build.get_bytes();

  std::vector<std::vector<int64_t>> idsOfPartition;
  for (protozero::pbf_reader all(assignment.message); all.next(ComputationDevices, bytes);)
    if (protozero::pbf_reader one = all.get_message(); one.next(ReplicaDeviceIds, bytes)) {
      auto ids = one.get_packed_int64();
      idsOfPartition.emplace_back(ids.begin(), ids.end());
    }
  if (idsOfPartition.empty())
    idsOfPartition.push_back({0});
  assignment.partitions = int(idsOfPartition.size());
  assignment.replicas = int(idsOfPartition.front().size());
  for (int replica = 0; replica < assignment.replicas; ++replica)
    for (const std::vector<int64_t> &ids : idsOfPartition)
      assignment.ids.push_back(ids.at(replica));
  return assignment;
}

} // namespace tenon::pjrt

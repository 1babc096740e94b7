#include "bindings/pjrt/Profiler.h"

#include "base/Fork.h"
#include "bindings/pjrt/Api.h"
#include "bindings/pjrt/Extensions.h"
#include "runtime/Commands.h"

#include <chrono>
#include <map>
#include <mutex>
#include <protozero/pbf_writer.hpp>
#include <utility>

struct PLUGIN_Profiler {
  /// What JAX has collected.
  std::string message;
};

namespace tenon::pjrt {
namespace {

using protozero::pbf_writer;

/// JAX's traces count nanoseconds of the wall clock.
int64_t now() {
  using namespace std::chrono;
  return duration_cast<nanoseconds>(system_clock::now().time_since_epoch()).count();
}

struct Event {
  int64_t name, begin, end;
};

/// JAX takes one trace at a time.
struct Trace {
  int64_t begin = now();
  /// The number that stands for each name, from 1.
  std::map<std::string, int64_t> names;
  std::map<int, std::vector<Event>> eventsOfDevice;
};

std::atomic<bool> isTracing;
base::Mutex tracing;
Trace trace;

// The numbers of the fields of XLA's xplane.proto, by message.
enum XSpace : uint8_t { Planes = 1 };
enum XPlane : uint8_t { PlaneName = 2, Lines = 3, EventMetadata = 4 };
enum XLine : uint8_t { LineId = 1, LineName = 2, TimestampNs = 3, Events = 4 };
enum XEvent : uint8_t { MetadataId = 1, OffsetPs = 2, DurationPs = 3 };
enum XEventMetadata : uint8_t { Id = 1, Name = 2 };
enum MapEntry : uint8_t { Key = 1, Value = 2 };

void writeLine(pbf_writer &plane, int device, const std::vector<Event> &events) {
  constexpr int64_t picoseconds = 1000;
  pbf_writer line(plane, Lines);
  line.add_int64(LineId, device);
  line.add_string(LineName, base::join("tenon:", device));
  line.add_int64(TimestampNs, trace.begin);
  for (const auto &[name, begin, end] : events) {
    pbf_writer event(line, Events);
    event.add_int64(MetadataId, name);
    event.add_int64(OffsetPs, (begin - trace.begin) * picoseconds);
    event.add_int64(DurationPs, (end - begin) * picoseconds);
  }
}

/// One plane, with a line for each device. A script that has not used Tenon gets none.
std::string serializeTrace() {
  std::string message;
  if (trace.names.empty())
    return message;
  pbf_writer space(message);
  pbf_writer plane(space, Planes);
  // The viewers show only planes whose names they know.
  plane.add_string(PlaneName, "/device:CUSTOM:0");
  for (const auto &[device, events] : trace.eventsOfDevice)
    writeLine(plane, device, events);
  for (const auto &[name, number] : trace.names) {
    pbf_writer entry(plane, EventMetadata);
    entry.add_int64(Key, number);
    pbf_writer metadata(entry, Value);
    metadata.add_int64(Id, number);
    metadata.add_string(Name, name);
  }
  plane.commit();
  return message;
}

template <class Arguments, class Body>
void defineLocked(PLUGIN_Profiler_Error *(*&entry)(Arguments *), Body) {
  entry = [](Arguments *arguments) -> PLUGIN_Profiler_Error * {
    std::lock_guard lock(tracing);
    Body()(*arguments);
    return nullptr;
  };
}

} // namespace

runtime::Observer profilingObserver(int device) {
  if (!isTracing)
    return {};
  return [device, begin = now()](const fb::Command &command, void *const *) mutable {
    int64_t end = now();
    std::string name = runtime::nameOf(command) + ' ' + runtime::opsOf(command) + ' ' +
                       flatbuffers::GetString(command.location());
    std::lock_guard lock(tracing);
    if (isTracing) {
      int64_t number = trace.names.try_emplace(name, trace.names.size() + 1).first->second;
      trace.eventsOfDevice[device].push_back({number, begin, end});
    }
    begin = now();
  };
}

void defineProfiler(PJRT_Api &api) {
  static PLUGIN_Profiler_Api profiler;
  profiler.struct_size = sizeof profiler;
  defineLocked(profiler.create, [](auto &a) { a.profiler = new PLUGIN_Profiler; });
  defineLocked(profiler.destroy, [](auto &a) { delete a.profiler; });
  defineLocked(profiler.start, [](auto &) {
    trace = {};
    isTracing = true;
  });
  defineLocked(profiler.stop, [](auto &) { isTracing = false; });
  defineLocked(profiler.collect_data, [](auto &a) {
    a.profiler->message = serializeTrace();
    trace = {};
    a.buffer = reinterpret_cast<uint8_t *>(a.profiler->message.data());
    a.buffer_size_in_bytes = a.profiler->message.size();
  });

  static PJRT_Profiler_Extension extension;
  addExtension(api, extension, PJRT_Extension_Type_Profiler);
  extension.profiler_api = &profiler;
}

} // namespace tenon::pjrt

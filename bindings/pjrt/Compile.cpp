// The two ways to an executable: compiling JAX's program, and reading one that was serialized.
#include "bindings/pjrt/Executables.h"
#include "compiler/driver/DeviceEntry.h"
#include "format/Checksum.h"
#include "runtime/Commands.h"
#include "runtime/ranks/Threads.h"

#include <dlfcn.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

using namespace tenon::runtime;

struct PJRT_SerializedExecutable {
  std::string bytes;
};

namespace tenon::pjrt {
namespace {

constexpr char fileName[] = "<jax>";

/// The fields of a serialized executable, which is a protocol buffer. The pieces make a .tenon
/// file, which has checksums of its own.
enum Serialized : uint8_t { Source = 1, Options = 2, Piece = 3, Checksums = 4 };

std::string checksumsOf(std::string_view source, std::string_view options) {
  auto of = [](std::string_view text) { return checksumOf(std::as_bytes(std::span(text))); };
  return join(of(source), ' ', of(options));
}

/// JAX loads every installed plugin, and a script that does not use this one should not load LLVM.
const DeviceEntry &compiler() {
  static const DeviceEntry &entry = []() -> const DeviceEntry & {
    void *library = dlopen("libtenon-compiler.so", RTLD_LAZY);
    void *found = library ? dlsym(library, "tenonDeviceEntry") : nullptr;
    if (!found)
      fail("cannot load Tenon's compiler: ", dlerror());
    return *static_cast<const DeviceEntry *>(found);
  }();
  return entry;
}

PJRT_LoadedExecutable *load(Buffer image, std::string_view source, std::string_view options,
                            const PJRT_Client &client) {
  Program program(std::move(image));
  Boundary boundary = compiler().readBoundary(source, fileName);
  auto compiled = std::make_shared<const Compiled>(program, boundary, source, options, client);
  runOnThreads(program.ranks(), [&](int rank) {
    if (rank == 0)
      program.prepare();
  });
  return new PJRT_LoadedExecutable{compiled};
}

void compileProgram(PJRT_Client_Compile_Args &a) {
  DelayFork delay;
  require(std::string_view(a.program->format, a.program->format_size) == "mlir",
          "Tenon compiles StableHLO, not HLO");
  std::string_view source(a.program->code, a.program->code_size);
  std::string_view message(a.compile_options, a.compile_options_size);
  CompileOptions options = parseCompileOptions(message);
  options.isForJaxDevice = true;
  a.executable = load(compiler().compile(source, fileName, options), source, message, *a.client);
}

void serialize(PJRT_Executable_Serialize_Args &a) {
  const Compiled &compiled = *a.executable->compiled;
  requireSavable(compiled.program);
  auto serialized = std::make_unique<PJRT_SerializedExecutable>();
  protozero::pbf_writer writer(serialized->bytes);
  auto add = [&](Serialized field, std::string_view bytes) {
    require(bytes.size() <= UINT32_MAX, "cannot serialize a program with a constant of over 4 GB");
    writer.add_bytes(field, bytes.data(), bytes.size());
  };
  add(Source, compiled.source);
  add(Options, compiled.options);
  add(Checksums, checksumsOf(compiled.source, compiled.options));
  for (const Buffer &piece : compiled.program.pieces())
    add(Piece, piece.text());
  give(serialized->bytes, a.serialized_bytes, a.serialized_bytes_size);
  a.serialized_executable = serialized.release();
  a.serialized_executable_deleter = [](PJRT_SerializedExecutable *kept) { delete kept; };
}

void deserialize(PJRT_Executable_DeserializeAndLoad_Args &a) {
  DelayFork delay;
  std::map<uint32_t, std::string> fields;
  protozero::pbf_reader reader(a.serialized_executable, a.serialized_executable_size);
  while (reader.next()) {
    require(reader.wire_type() == protozero::pbf_wire_type::length_delimited,
            "this is no executable that Tenon has serialized");
    std::string &field = fields[reader.tag()];
    field += reader.get_bytes();
  }
  require(fields[Checksums] == checksumsOf(fields[Source], fields[Options]),
          "the serialized executable is damaged");
  if (a.overridden_serialized_compile_options_size > 0)
    fields[Options].assign(a.overridden_serialized_compile_options,
                           a.overridden_serialized_compile_options_size);
  Buffer image = Buffer::copyOf(std::as_bytes(std::span(fields[Piece])));
  a.loaded_executable = load(std::move(image), fields[Source], fields[Options], *a.client);
}

} // namespace

void defineCompile(PJRT_Api &api) {
  define(api.PJRT_Client_Compile, [](auto &a) { compileProgram(a); });
  define(api.PJRT_Executable_Serialize, [](auto &a) { serialize(a); });
  define(api.PJRT_Executable_DeserializeAndLoad, [](auto &a) { deserialize(a); });
}

} // namespace tenon::pjrt

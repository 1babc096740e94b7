#include "runtime/NativeLibrary.h"

#include "format/CpuFeatures.h"

#include <dlfcn.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace tenon::runtime {
namespace {

#ifdef __x86_64__
bool reports(const CpuFeature &feature) {
  unsigned r[4];
  return __get_cpuid_count(feature.leaf, feature.subleaf, r, r + 1, r + 2, r + 3) &&
         (r[feature.reg] >> feature.bit & 1);
}

[[gnu::target("xsave")]] std::vector<std::string_view> findHostFeatures() {
  uint64_t saved = reports({"osxsave", 1, 0, CpuFeature::Ecx, 27}) ? _xgetbv(0) : 0;
  std::vector<std::string_view> names;
  for (const CpuFeature &feature : cpuFeatures)
    if (reports(feature) && (saved & feature.state) == feature.state)
      names.push_back(feature.name);
  return names;
}
#else
std::vector<std::string_view> findHostFeatures() { return {"neon"}; }
#endif

void requireFeatures(const fb::NativeLibrary &library) {
  static const std::vector<std::string_view> host = findHostFeatures();
  std::string missing;
  for (const flatbuffers::String *name : *library.features())
    if (std::ranges::find(host, name->string_view()) == host.end())
      missing += (missing.empty() ? "" : ", ") + name->str();
  if (!missing.empty())
    fail("the program was compiled for the CPU ", library.cpu()->str(), " and needs ", missing,
         ", which this CPU lacks; compile it again here, or with --cpu");
}

} // namespace

NativeLibrary::NativeLibrary(const fb::NativeLibrary &library)
    : file(memfd_create("tenon-kernels", MFD_CLOEXEC), "load the kernels") {
  requireFeatures(library);
  file.write(std::as_bytes(std::span(library.code()->data(), library.code()->size())));
  handle = dlopen(file.path().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    fail("cannot load the kernels: ", dlerror());
}

NativeLibrary::~NativeLibrary() { dlclose(handle); }

Kernel NativeLibrary::find(const char *symbol) const {
  void *address = dlsym(handle, symbol);
  if (!address)
    fail("the native library has no kernel named ", symbol);
  return reinterpret_cast<Kernel>(address);
}

} // namespace tenon::runtime

#include "runtime/host/NativeLibrary.h"

#include "base/Descriptor.h"
#include "base/Fork.h"
#include "format/CpuFeatures.h"
#include "runtime/Base.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#else
#include <sys/auxv.h>
#endif

namespace tenon::runtime {
namespace {

#ifdef __x86_64__
bool reports(const CpuFeature &feature) {
  unsigned registers[4];
  bool hasLeaf = __get_cpuid_count(feature.leaf, feature.subleaf, &registers[0], &registers[1],
                                   &registers[2], &registers[3]);
  return hasLeaf && ((registers[feature.reg] >> feature.bit) & 1);
}

[[gnu::target("xsave")]] std::vector<std::string_view> findHostFeatures() {
  // A feature is usable only if the operating system saves its registers.
  constexpr CpuFeature osxsave{"osxsave", 1, 0, CpuFeature::Ecx, 27};
  uint64_t saved = reports(osxsave) ? _xgetbv(0) : 0;
  std::vector<std::string_view> names;
  for (const CpuFeature &feature : cpuFeatures)
    if (reports(feature) && (saved & feature.state) == feature.state)
      names.push_back(feature.name);
  return names;
}
#else
std::vector<std::string_view> findHostFeatures() {
  std::vector<std::string_view> names = {"neon"};
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
    names.emplace_back("dotprod");
  if (getauxval(AT_HWCAP2) & HWCAP2_I8MM)
    names.emplace_back("i8mm");
  return names;
}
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

/// A path to `file` that no other loaded library has. Given a path that it knows, `dlopen` returns
/// the earlier library, and descriptors' numbers come round again. So the path also spells the
/// file's inode in binary, with "./" for 1 and "/" for 0, which both lead nowhere.
std::string uniquePath(const Descriptor &file) {
  struct stat status{};
  file.check(fstat(file, &status) == 0);
  std::string path = "/proc/self/fd/";
  for (ino_t bits = status.st_ino; bits != 0; bits /= 2)
    path += bits % 2 ? "./" : "/";
  return path + std::to_string(file);
}

} // namespace

NativeLibrary::NativeLibrary(const fb::NativeLibrary &library) {
  requireFeatures(library);
  Descriptor file(memfd_create("tenon-kernels", MFD_CLOEXEC), "load the kernels");
  file.write(std::as_bytes(std::span(library.code()->data(), library.code()->size())));
  handle = dlopen(uniquePath(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    fail("cannot load the kernels: ", dlerror());
}

NativeLibrary::~NativeLibrary() {
  DelayFork delay;
  dlclose(handle);
}

Kernel NativeLibrary::find(const char *symbol) const {
  void *address = dlsym(handle, symbol);
  if (!address)
    fail("the native library has no kernel named ", symbol);
  return reinterpret_cast<Kernel>(address);
}

} // namespace tenon::runtime

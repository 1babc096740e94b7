// A program's kernels, loaded from the shared object in its file.
#pragma once

#include "format/program_generated.h"
#include "runtime/host/ThreadPool.h"

namespace tenon::runtime {

class NativeLibrary {
public:
  /// Throws if this CPU cannot run the code.
  explicit NativeLibrary(const fb::NativeLibrary &library);
  NativeLibrary(const NativeLibrary &) = delete;
  ~NativeLibrary();

  Kernel find(const char *symbol) const;

private:
  void *handle = nullptr;
};

} // namespace tenon::runtime

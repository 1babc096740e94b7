// A program's kernels, loaded from the shared object in its file.
#pragma once

#include "format/program_generated.h"
#include "runtime/Descriptor.h"
#include "runtime/ThreadPool.h"

namespace tenon::runtime {

class NativeLibrary {
public:
  /// Throws if this CPU cannot run the code.
  explicit NativeLibrary(const fb::NativeLibrary &library);
  ~NativeLibrary();

  Kernel find(const char *symbol) const;

private:
  // Open for as long as the library is: dlopen knows libraries by path, and would return this one
  // again for another file that got the same descriptor number.
  Descriptor file;
  void *handle = nullptr;
};

} // namespace tenon::runtime

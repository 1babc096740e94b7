#include "io/Formats.h"
#include "tests/robustness/Fuzz.h"

using namespace tenon::base;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return attempt(data, size, [](const Buffer &file) {
    for (const NamedTensor &named : tenon::io::parseSafetensors(file))
      touch(named.tensor);
  });
}

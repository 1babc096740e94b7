// An image is the bytes of a .tenon file, in memory. This checks that one is whole and undamaged,
// before anything else reads it.
#pragma once

#include "format/program_generated.h"
#include "runtime/Program.h"

namespace tenon::runtime {

const fb::Program &verifyImage(const Buffer &file, const LoadOptions &options);

} // namespace tenon::runtime

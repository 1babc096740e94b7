// Checks that bytes are a whole, undamaged .tenon file, before anything else reads them.
#pragma once

#include "format/program_generated.h"
#include "runtime/Program.h"

namespace tenon::runtime {

const fb::Program &verifyImage(const Buffer &file, const LoadOptions &options);

} // namespace tenon::runtime

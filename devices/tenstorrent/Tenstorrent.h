// Runs a `--target ttnn` program's library ops on Tenstorrent's TT-NN, through its Python package.
#pragma once

#include "devices/tenstorrent/Workarounds.h"
#include "runtime/Program.h"

namespace tenon::device {

/// From now on the program runs on the device that `name` says: `cpu` or `tenstorrent`.
void attach(const runtime::Program &program, std::string_view name, const Disabled &disabled);

/// A standalone script that does what the program does, with the `ttnn` package alone.
std::string toPython(const runtime::Program &program, const Disabled &disabled);

} // namespace tenon::device

// Runs a `--target ttnn` program's library ops on Tenstorrent's TT-NN, through its Python package.
#pragma once

#include "devices/tenstorrent/Workarounds.h"
#include "runtime/Program.h"

namespace tenon::device {

/// From now on the program runs on the device that `name` says: `cpu` or `tenstorrent`.
/// Gives a warning, once in a process, if TT-NN's release has not been tested; otherwise nothing.
[[nodiscard]] std::string attach(const runtime::Program &program, std::string_view name,
                                 const Disabled &disabled);

/// For describing a program without running it. If `release` is empty, it is the one that
/// TENON_TTNN_PYTHON has, or without that variable the newest that was tested.
Setup chooseSetup(const std::string &release, const Disabled &disabled);

/// A standalone script that does what the program does, with the `ttnn` package alone.
std::string toPython(const runtime::Program &program, const Setup &setup);

} // namespace tenon::device

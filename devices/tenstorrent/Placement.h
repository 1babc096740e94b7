// Which commands of a program the device runs, and what must then travel to or from the host.
#pragma once

#include "devices/tenstorrent/Call.h"

#include <functional>

namespace tenon::device {

/// Where a tensor lies on the host.
using Place = std::tuple<fb::Space, uint32_t, uint64_t>;
Place placeOf(const fb::Tensor &tensor);

/// Visits the commands of `block` in order, with its body in place of each composite that the
/// device declines.
void forEachCall(const fb::Block &block, const fb::Program &program, const Setup &setup,
                 const std::function<void(const Call &)> &visit);

/// How many tensors are computed on one side and read on the other. Inputs, weights and results do
/// not count, and each command counts once, however often it runs.
int64_t countCrossings(const fb::Program &program, const Setup &setup);

} // namespace tenon::device

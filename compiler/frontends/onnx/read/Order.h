// A graph's nodes should come after those whose outputs they take, but editors of graphs often
// leave them in another order.
#pragma once

#include "compiler/frontends/onnx/read/Model.h"

namespace tenon::onnx {

/// The graph's own order, as far as that is a possible one. Throws if the nodes form a cycle.
std::vector<const StoredNode *> inOrderOfUse(const Graph &graph);

/// As in "Conv node `stem`". A node without a name goes by its first output.
std::string describeNode(const StoredNode &node);

} // namespace tenon::onnx

#include "compiler/frontends/onnx/read/Order.h"

#include "base/Error.h"

#include "llvm/ADT/StringMap.h"

#include <set>

namespace tenon::onnx {
namespace {

/// The node's inputs, and the names that its subgraphs take from around them.
std::set<Text> namesUsedBy(const StoredNode &node) {
  std::set<Text> names(node.inputs.begin(), node.inputs.end());
  for (const StoredAttribute &attribute : node.attributes) {
    if (!attribute.graph)
      continue;
    const Graph &graph = *attribute.graph;
    std::set<Text> inner;
    for (const ValueInfo &output : graph.outputs)
      inner.insert(output.name);
    for (const StoredNode &user : graph.nodes)
      inner.merge(namesUsedBy(user));
    for (const StoredNode &maker : graph.nodes)
      for (Text output : maker.outputs)
        inner.erase(output);
    for (const ValueInfo &input : graph.inputs)
      inner.erase(input.name);
    for (const StoredTensor &initializer : graph.initializers)
      inner.erase(initializer.name);
    names.merge(inner);
  }
  names.erase("");
  return names;
}

} // namespace

std::string describeNode(const StoredNode &node) {
  std::string op = quoted(node.op);
  op = op.substr(1, op.size() - 2);
  if (node.name.empty() && !node.outputs.empty())
    return op + " node for " + quoted(node.outputs.front());
  return op + " node " + quoted(node.name);
}

/// A depth-first search with a stack of its own, since a chain of nodes may be very long.
std::vector<const StoredNode *> inOrderOfUse(const Graph &graph) {
  llvm::StringMap<size_t> makers;
  for (size_t number = 0; number < graph.nodes.size(); ++number)
    for (Text output : graph.nodes[number].outputs)
      makers.try_emplace(output, number);

  enum class State : uint8_t { Unseen, Waiting, Placed };
  std::vector<State> states(graph.nodes.size());
  std::vector<size_t> pending;
  for (size_t number = graph.nodes.size(); number-- > 0;)
    pending.push_back(number);
  std::vector<const StoredNode *> order;
  while (!pending.empty()) {
    size_t number = pending.back();
    const StoredNode &node = graph.nodes[number];
    if (states[number] != State::Unseen) {
      if (std::exchange(states[number], State::Placed) == State::Waiting)
        order.push_back(&node);
      pending.pop_back();
      continue;
    }
    states[number] = State::Waiting;
    for (Text name : namesUsedBy(node)) {
      auto maker = makers.find(name);
      if (maker == makers.end() || states[maker->second] == State::Placed)
        continue;
      if (states[maker->second] == State::Waiting)
        base::fail("the graph has a cycle: ", describeNode(node), " takes ", quoted(name),
                   ", which depends on its own output");
      pending.push_back(maker->second);
    }
  }
  return order;
}

} // namespace tenon::onnx

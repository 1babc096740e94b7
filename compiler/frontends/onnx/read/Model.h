// The messages of an .onnx file, with the fields that Tenon reads. They point into the file's
// bytes. Including this needs none of MLIR's headers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenon::onnx {

using Text = std::string_view;
using Properties = std::map<Text, Text>;
/// The version of each domain. That of ONNX's own ops is called `ai.onnx`.
using Opsets = std::map<Text, int64_t>;

inline constexpr Text standardDomain = "ai.onnx";

struct StoredTensor {
  Text name;
  std::vector<int64_t> dims;
  /// As ONNX numbers the element types.
  int64_t type = 0;

  // The elements are in one of these.

  std::optional<Text> raw;
  /// Little-endian.
  std::string floats;
  std::vector<uint64_t> integers;
  bool isExternal = false;
  /// The `location`, `offset` and `length` in another file.
  Properties place;
};

/// It has a size, a name or neither.
struct Dimension {
  std::optional<int64_t> size;
  Text name;
};

/// An input or an output of a graph.
struct ValueInfo {
  Text name;
  /// As in "a sequence". Empty for a tensor, or if the type is not given.
  Text otherKind;
  /// 0 if it is not given.
  int64_t type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct Graph;

struct StoredAttribute {
  /// As ONNX numbers them.
  enum Kind : uint8_t {
    Undefined,
    Float,
    Int,
    String,
    Tensor,
    Subgraph,
    Floats,
    Ints,
    Strings,
    Other,
  };

  Text name;
  /// In a function, the name of the caller's attribute that it stands for.
  Text reference;
  Kind kind = Undefined;
  float real = 0;
  int64_t integer = 0;
  Text text;
  std::unique_ptr<StoredTensor> tensor;
  std::unique_ptr<Graph> graph;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<Text> texts;
};

struct StoredNode {
  Text name, op, domain = standardDomain, overload;
  /// An empty name stands for one that is left out.
  std::vector<Text> inputs, outputs;
  std::vector<StoredAttribute> attributes;
};

struct Graph {
  Text name, description;
  std::vector<StoredNode> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfo> inputs, outputs;
};

struct Function {
  Text domain = standardDomain, overload;
  /// It has the function's name.
  Graph body;
  std::vector<StoredAttribute> defaults;
  Opsets opsets;
};

struct Model {
  Text producer, domain, description;
  int64_t version = 0;
  Properties properties;
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;
};

/// Throws a `base::Error` that names what is wrong with the bytes.
Model parseModel(Text contents);

/// The inputs that have no initializer.
std::vector<ValueInfo> requiredInputs(const Graph &graph);

/// As in `tensor(float)`.
std::string describeType(const ValueInfo &value);

/// A name from a model for a message: in backquotes, and without control characters.
std::string quoted(Text name);

} // namespace tenon::onnx

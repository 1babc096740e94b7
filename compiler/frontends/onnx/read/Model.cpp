// Each `read` fills one message from its fields, whose numbers are those of ONNX's onnx.proto. As
// in any reader of protocol buffers, a field of an unknown number or encoding is skipped.
#include "compiler/frontends/onnx/read/Model.h"

#include "base/Error.h"
#include "compiler/support/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <protozero/pbf_reader.hpp>

namespace tenon::onnx {
namespace {

using Fields = protozero::pbf_reader;
using protozero::pbf_wire_type;

// A field's number with its encoding. A list of numbers may be packed into one field of bytes.
constexpr uint32_t varint(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::varint);
}
constexpr uint32_t bytes(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::length_delimited);
}
constexpr uint32_t fixed32(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::fixed32);
}
constexpr uint32_t fixed64(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::fixed64);
}

Text textOf(Fields &fields) {
  protozero::data_view view = fields.get_view();
  return {view.data(), view.size()};
}

Text domainOf(Fields &fields) {
  Text domain = textOf(fields);
  return domain.empty() ? standardDomain : domain;
}

template <class Number>
void appendBytes(std::string &all, Number number) {
  all.append(reinterpret_cast<const char *>(&number), sizeof number);
}

/// Reads one field of a list of integers, packed or not.
template <class Integer>
void appendIntegers(Fields &fields, std::vector<Integer> &integers) {
  if (fields.wire_type() == pbf_wire_type::varint)
    return integers.push_back(fields.get_int64());
  for (int64_t integer : fields.get_packed_int64())
    integers.push_back(integer);
}

class Parser {
public:
  /// Fills `target` from the field that `outer` has reached.
  template <class Target>
  void readMessage(Fields &outer, Target &target) {
    // Two bytes of a file can stand for a message that takes hundreds.
    if (++messageCount > 16 * maxInlinedOps)
      base::fail("the model has more than ", 16 * maxInlinedOps, " parts, which is the limit");
    if (++depth > maxDepth)
      base::fail("graphs nest too deeply: messages may nest ", maxDepth, " deep");
    readAll(outer.get_message(), target);
    --depth;
  }

  template <class Target>
  void readAll(Fields fields, Target &target) {
    while (fields.next())
      read(fields, target);
  }

private:
  struct Property {
    Text key, value;
  };
  struct Opset {
    Text domain = standardDomain;
    int64_t version = 0;
  };
  // The parts of a type, which all fill the same value.
  struct Type {
    ValueInfo &value;
  };
  struct TensorType {
    ValueInfo &value;
  };

  template <class Target>
  void append(Fields &fields, std::vector<Target> &list) {
    readMessage(fields, list.emplace_back());
  }

  void append(Fields &fields, Properties &properties) {
    Property property;
    readMessage(fields, property);
    properties[property.key] = property.value;
  }

  void append(Fields &fields, Opsets &opsets) {
    Opset opset;
    readMessage(fields, opset);
    opsets[opset.domain] = opset.version;
  }

  // Each case is one field, and reads best as one line.
  // clang-format off
  static void read(Fields &fields, Property &property) {
    switch (fields.tag_and_type()) {
    case bytes(1): property.key = textOf(fields); break;
    case bytes(2): property.value = textOf(fields); break;
    default: fields.skip();
    }
  }

  static void read(Fields &fields, Opset &opset) {
    switch (fields.tag_and_type()) {
    case bytes(1): opset.domain = domainOf(fields); break;
    case varint(2): opset.version = fields.get_int64(); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, StoredTensor &tensor) {
    switch (fields.tag_and_type()) {
    case varint(1): case bytes(1): appendIntegers(fields, tensor.dims); break;
    case varint(2): tensor.type = fields.get_int64(); break;
    case bytes(3): base::fail("a tensor is stored in segments, which is not supported");
    case bytes(4): case bytes(10): tensor.floats += textOf(fields); break;
    case fixed32(4): appendBytes(tensor.floats, fields.get_fixed32()); break;
    case fixed64(10): appendBytes(tensor.floats, fields.get_fixed64()); break;
    case varint(5): case varint(7): case varint(11):
    case bytes(5): case bytes(7): case bytes(11): appendIntegers(fields, tensor.integers); break;
    case bytes(8): tensor.name = textOf(fields); break;
    case bytes(9): tensor.raw = textOf(fields); break;
    case bytes(13): append(fields, tensor.place); break;
    case varint(14): tensor.isExternal = fields.get_int64() != 0; break;
    default: fields.skip();
    }
  }

  static void read(Fields &fields, Dimension &dimension) {
    switch (fields.tag_and_type()) {
    // Some exporters write -1 for a size that they do not know.
    case varint(1): if (int64_t size = fields.get_int64(); size >= 0) dimension.size = size; break;
    case bytes(2): dimension.name = textOf(fields); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, std::vector<Dimension> &shape) {
    switch (fields.tag_and_type()) {
    case bytes(1): append(fields, shape); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, TensorType &type) {
    switch (fields.tag_and_type()) {
    case varint(1): type.value.type = fields.get_int64(); break;
    case bytes(2): readMessage(fields, type.value.shape.emplace()); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, Type &type) {
    TensorType tensor{type.value};
    switch (fields.tag_and_type()) {
    case bytes(1): return readMessage(fields, tensor);
    case bytes(4): type.value.otherKind = "a sequence"; break;
    case bytes(5): type.value.otherKind = "a map"; break;
    case bytes(7): type.value.otherKind = "an opaque value"; break;
    case bytes(8): type.value.otherKind = "a sparse tensor"; break;
    case bytes(9): type.value.otherKind = "an optional value"; break;
    default: break;
    }
    fields.skip();
  }

  void read(Fields &fields, ValueInfo &value) {
    Type type{value};
    switch (fields.tag_and_type()) {
    case bytes(1): value.name = textOf(fields); break;
    case bytes(2): readMessage(fields, type); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, StoredAttribute &attribute) {
    auto &[name, reference, kind, real, integer, text, tensor, graph, reals, integers, texts] =
        attribute;
    using Kind = StoredAttribute::Kind;
    switch (fields.tag_and_type()) {
    case bytes(1): name = textOf(fields); break;
    case fixed32(2): real = fields.get_float(); break;
    case varint(3): integer = fields.get_int64(); break;
    case bytes(4): text = textOf(fields); break;
    case bytes(5): readMessage(fields, *(tensor = std::make_unique<StoredTensor>())); break;
    case bytes(6): readMessage(fields, *(graph = std::make_unique<Graph>())); break;
    case fixed32(7): reals.push_back(fields.get_float()); break;
    case bytes(7): for (float each : fields.get_packed_float()) reals.push_back(each); break;
    case varint(8): case bytes(8): appendIntegers(fields, integers); break;
    case bytes(9): texts.push_back(textOf(fields)); break;
    case varint(20): kind = Kind(std::min<uint64_t>(fields.get_uint64(), Kind::Other)); break;
    case bytes(21): reference = textOf(fields); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, StoredNode &node) {
    switch (fields.tag_and_type()) {
    case bytes(1): node.inputs.push_back(textOf(fields)); break;
    case bytes(2): node.outputs.push_back(textOf(fields)); break;
    case bytes(3): node.name = textOf(fields); break;
    case bytes(4): node.op = textOf(fields); break;
    case bytes(5): append(fields, node.attributes); break;
    case bytes(7): node.domain = domainOf(fields); break;
    case bytes(8): node.overload = textOf(fields); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, Graph &graph) {
    switch (fields.tag_and_type()) {
    case bytes(1): append(fields, graph.nodes); break;
    case bytes(2): graph.name = textOf(fields); break;
    case bytes(5): append(fields, graph.initializers); break;
    case bytes(10): graph.description = textOf(fields); break;
    case bytes(11): append(fields, graph.inputs); break;
    case bytes(12): append(fields, graph.outputs); break;
    case bytes(15): base::fail("an initializer is a sparse tensor, which is not supported");
    default: fields.skip();
    }
  }

  void read(Fields &fields, Function &function) {
    switch (fields.tag_and_type()) {
    case bytes(1): function.body.name = textOf(fields); break;
    case bytes(4): function.body.inputs.emplace_back().name = textOf(fields); break;
    case bytes(5): function.body.outputs.emplace_back().name = textOf(fields); break;
    case bytes(7): append(fields, function.body.nodes); break;
    case bytes(9): append(fields, function.opsets); break;
    case bytes(10): function.domain = domainOf(fields); break;
    case bytes(11): append(fields, function.defaults); break;
    case bytes(13): function.overload = textOf(fields); break;
    default: fields.skip();
    }
  }

  void read(Fields &fields, Model &model) {
    switch (fields.tag_and_type()) {
    case bytes(2): model.producer = textOf(fields); break;
    case bytes(4): model.domain = textOf(fields); break;
    case varint(5): model.version = fields.get_int64(); break;
    case bytes(6): model.description = textOf(fields); break;
    case bytes(7): readMessage(fields, model.graph); break;
    case bytes(8): append(fields, model.opsets); break;
    case bytes(14): append(fields, model.properties); break;
    case bytes(25): append(fields, model.functions); break;
    default: fields.skip();
    }
  }
  // clang-format on

  int64_t messageCount = 0, depth = 0;
};

} // namespace

Model parseModel(Text contents) {
  constexpr Text damaged = "the file is truncated or damaged: ";
  Model model;
  try {
    Parser().readAll(Fields(contents.data(), contents.size()), model);
  } catch (const protozero::end_of_buffer_exception &) {
    base::fail(damaged, "a field goes on past the end of what holds it");
  } catch (const protozero::exception &) {
    base::fail(damaged, "it is not a protocol buffer throughout");
  }
  if (model.graph.outputs.empty())
    base::fail(damaged, "it has no graph with outputs");
  if (model.opsets.empty())
    base::fail(damaged, "it names no opset");
  return model;
}

std::vector<ValueInfo> requiredInputs(const Graph &graph) {
  llvm::StringSet<> initialized;
  for (const StoredTensor &tensor : graph.initializers)
    initialized.insert(tensor.name);
  std::vector<ValueInfo> inputs = graph.inputs;
  std::erase_if(inputs, [&](const ValueInfo &input) { return initialized.contains(input.name); });
  return inputs;
}

std::string quoted(Text name) {
  constexpr size_t mostShown = 200;
  std::string text = "`";
  llvm::raw_string_ostream stream(text);
  llvm::printEscapedString(name.substr(0, mostShown), stream);
  return text + (name.size() > mostShown ? "...`" : "`");
}

} // namespace tenon::onnx

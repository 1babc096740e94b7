#include "compiler/frontends/onnx/Node.h"

#include "compiler/frontends/onnx/read/Import.h"
#include "compiler/frontends/onnx/read/Tensors.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::onnx {

int64_t Node::opset() const { return op->getAttrOfType<IntegerAttr>(opsetAttr).getInt(); }

uint64_t Node::seed() const {
  return op->hasAttrOfType<IntegerAttr>("seed") ? integer("seed")
                                                : std::bit_cast<uint64_t>(real("seed", 0));
}

Tensor Node::optionalInput(size_t index) const {
  if (index >= tensors.size())
    return {};
  isInputRead.set(index);
  return tensors[index];
}

Tensor Node::input(size_t index) const {
  need(bool(optionalInput(index)), "its input ", index);
  return tensors[index];
}

Tensors Node::inputs(size_t first) const {
  Tensors all;
  for (size_t index = first; index < tensors.size(); ++index)
    all.push_back(input(index));
  return all;
}

template <class Kind>
Kind Node::attribute(Name name) const {
  readAttributes.insert(name);
  auto value = op->getAttrOfType<Kind>(name);
  need(value || !has(name), "another kind of attribute for `", name, "`");
  return value;
}

int64_t Node::integer(Name name, std::optional<int64_t> fallback) const {
  auto value = attribute<IntegerAttr>(name);
  need(value || fallback, "the attribute `", name, "`");
  return value ? value.getInt() : fallback.value_or(0);
}

int64_t Node::positive(Name name, std::optional<int64_t> fallback) const {
  int64_t value = integer(name, fallback);
  need(value > 0 && value <= INT32_MAX, "a positive `", name, "` of 32 bits, not ", value);
  return value;
}

double Node::real(Name name, std::optional<double> fallback) const {
  auto value = attribute<FloatAttr>(name);
  need(value || fallback, "the attribute `", name, "`");
  // The defaults are f32, like the attributes.
  return value ? value.getValueAsDouble() : static_cast<float>(fallback.value_or(0));
}

StringRef Node::text(Name name, StringRef fallback) const {
  auto value = attribute<StringAttr>(name);
  return value ? value.getValue() : fallback;
}

StringRef Node::choice(Name name, std::initializer_list<StringRef> choices) const {
  StringRef chosen = text(name, *choices.begin());
  need(llvm::is_contained(choices, chosen), "one of ", llvm::join(choices, ", "), " for `", name,
       "`, not ", quoted(chosen));
  return chosen;
}

Type Node::type(Name name) const {
  int64_t number = integer(name, 0);
  return number == 0 ? Type() : elementTypeOf(number, op->getContext());
}

ElementsAttr Node::tensor(Name name) const {
  need(has(name), "the attribute `", name, "`");
  return attribute<ElementsAttr>(name);
}

Region &Node::graph(Name name) const {
  if (auto names = op->getAttrOfType<ArrayAttr>(subgraphsAttr))
    for (auto [own, region] : llvm::zip(names.getAsValueRange<StringAttr>(), op->getRegions()))
      if (own == name)
        return region;
  throw ttir::ArgumentError(base::join("needs the graph `", name.str(), "`"));
}

Dims Node::ints(Name name) const {
  auto list = attribute<DenseI64ArrayAttr>(name);
  return list ? Dims(list.asArrayRef()) : Dims();
}

SmallVector<double> Node::reals(Name name) const {
  auto list = attribute<DenseF32ArrayAttr>(name);
  return list ? llvm::to_vector_of<double>(list.asArrayRef()) : SmallVector<double>();
}

SmallVector<StringRef> Node::texts(Name name) const {
  auto list = attribute<ArrayAttr>(name);
  return list ? llvm::to_vector(list.getAsValueRange<StringAttr>()) : SmallVector<StringRef>();
}

Dims Node::ints(Name name, int64_t count, int64_t least) const {
  Dims values = ints(name);
  if (values.empty())
    values.assign(count, least);
  auto isInRange = [&](int64_t value) { return least <= value && value <= INT32_MAX; };
  need(std::ssize(values) == count && llvm::all_of(values, isInRange), count,
       " values of at least ", least, " for `", name, "`, not ", values);
  return values;
}

Dims Node::intsOrInput(Name name, size_t index) const {
  return !has(name) && optionalInput(index) ? b.intsIn(input(index)) : ints(name);
}

void Node::expect(Name name, int64_t value) const {
  need(integer(name, value) == value, "`", name, "` to be ", value, ", as no other is supported");
}

void Node::requireAllRead() const {
  for (NamedAttribute attribute : op->getAttrs()) {
    StringRef name = attribute.getName();
    if (!name.starts_with("onnx.") && !readAttributes.contains(name))
      base::fail("its attribute `", name.str(), "` is not supported");
  }
  for (auto [index, tensor] : llvm::enumerate(tensors))
    if (tensor && !isInputRead[index])
      base::fail("its input ", index, " is not supported");
}

} // namespace tenon::onnx

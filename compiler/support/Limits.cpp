#include "compiler/support/Limits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon {
namespace {

/// Each takes the compiler about 35 microseconds and under 1 KB, apart from its kernel.
constexpr int64_t maxInlinedOps = 1'000'000;
constexpr int64_t maxRank = 64, maxAttributeParts = 1 << 22, maxResults = 1 << 20;

/// Of a tree whose shared parts count each time that they occur.
struct Extent {
  int64_t depth = 0, size = 1;

  void include(Extent part) {
    depth = std::max(depth, part.depth + 1);
    size = std::min(size + part.size, int64_t{1} << 60);
  }
};

/// Each thing is measured once. The first limit that is passed ends all the recursion.
class Measurer {
public:
  explicit Measurer(ModuleOp module) : place(module.getLoc()) {
    for (Region &region : module->getRegions())
      for (Operation &op : region.getOps())
        if (auto name = op.getAttrOfType<StringAttr>("sym_name"); name && isa<func::FuncOp>(op))
          functions[name] = &op;
  }

  Extent measure(Operation *op, int64_t level) {
    Extent extent;
    if (!require(level <= maxDepth, "regions and calls nest more than ", maxDepth, " deep"))
      return extent;
    measure(Attribute(op->getLoc()), 0);
    place = hasFailed ? place : op->getLoc();
    for (Type type : op->getResultTypes())
      measure(type, 0);
    if (Attribute properties = op->getPropertiesAsAttribute())
      measure(properties, 0);
    measure(Attribute(op->getRawDictionaryAttrs()), 0);
    for (Region &region : op->getRegions())
      for (Block &block : region) {
        for (BlockArgument argument : block.getArguments()) {
          measure(argument.getType(), 0);
          measure(Attribute(argument.getLoc()), 0);
        }
        for (Operation &inner : block)
          extent.include(measure(&inner, level + 1));
      }
    for (StringRef name : {"callee", "decomposition"})
      if (auto callee = op->getAttrOfType<FlatSymbolRefAttr>(name))
        extent.include(measureCallee(functions.lookup(callee.getAttr()), level));
    require(level + extent.depth <= maxDepth, "regions and calls nest more than ", maxDepth,
            " deep");
    require(extent.size <= maxInlinedOps, "with its calls inlined, the model has more than ",
            maxInlinedOps, " ops for the compiler to hold in memory");
    return extent;
  }

  bool hasFailed = false;

private:
  template <class... Parts>
  bool require(bool holds, const Parts &...message) {
    if (!holds && !std::exchange(hasFailed, true))
      (emitError(place) << ... << message) << ", which is the limit";
    return !hasFailed;
  }

  /// A function that is absent or recursive is refused later, by name.
  Extent measureCallee(Operation *function, int64_t level) {
    if (function && known.try_emplace(function).second) {
      Extent extent = measure(function, level);
      known[function] = {extent.depth - 1, extent.size};
    }
    return known.lookup(function);
  }

  void verifyShape(Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    if (!shaped || !shaped.hasRank())
      return;
    require(shaped.getRank() <= maxRank, "a tensor's rank, ", shaped.getRank(), ", is above ",
            maxRank);
    require(hasCountableSize(shaped.getShape()), "a tensor's size reaches 2^", maxElementsLog2,
            " elements");
  }

  template <class TypeOrAttribute>
  Extent measure(TypeOrAttribute value, int64_t level) {
    auto isShallow = [&](int64_t depth) {
      return require(depth <= maxAttributeDepth, "a type, attribute or location nests more than ",
                     maxAttributeDepth, " deep");
    };
    if (auto found = known.find(value.getAsOpaquePointer()); found != known.end())
      return isShallow(level + found->second.depth), found->second;
    Extent extent;
    if (!isShallow(level))
      return extent;
    auto visit = [&](auto part) { extent.include(measure(part, level + 1)); };
    value.walkImmediateSubElements(visit, visit);
    if constexpr (std::same_as<TypeOrAttribute, Type>)
      verifyShape(value);
    else if (isa<LocationAttr>(value))
      extent.size = 1; // Nothing expands these.
    require(extent.size <= maxAttributeParts, "a type or attribute has more than ",
            maxAttributeParts, " parts");
    return known[value.getAsOpaquePointer()] = extent;
  }

  Location place;
  DenseMap<StringAttr, Operation *> functions;
  DenseMap<const void *, Extent> known;
};

} // namespace

bool hasCountableSize(ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t size : shape)
    count = llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(size, 1));
  return count >> maxElementsLog2 == 0;
}

LogicalResult OpCounter::add(Operation *op) {
  if (++count <= maxInlinedOps)
    return success();
  return emitError(op->getLoc(), "with its nested regions expanded, the model has more than ")
         << maxInlinedOps << " ops, which is the limit";
}

LogicalResult verifyTextLimits(StringRef text, StringAttr file) {
  int64_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    auto error = [&] {
      StringRef before = text.take_front(at);
      return emitError(FileLineColLoc::get(file, before.count('\n') + 1, at - before.rfind('\n')));
    };
    char c = text[at];
    if (c == '"') {
      do
        at = text.find('"', at + 1);
      while (at != StringRef::npos && (text.take_front(at).rtrim('\\').size() + at) % 2 == 1);
    } else if (c == '/') {
      at = text.find('\n', at);
    } else if (c == '#') {
      // The parser makes room for every result up to the one that is named.
      StringRef digits = text.substr(at + 1).take_while(llvm::isDigit);
      if (int64_t number = 0; !digits.getAsInteger(10, number) && number >= maxResults)
        return error() << "an op has more than " << maxResults << " results, which is the limit";
    } else if (c == ')' || c == ']' || c == '}' || (c == '>' && at > 0 && text[at - 1] != '-')) {
      depth = std::max<int64_t>(depth - 1, 0);
    } else if ((c == '(' || c == '[' || c == '{' || c == '<') && ++depth > maxDepth) {
      return error() << "brackets are nested more than " << maxDepth << " deep, which is the limit";
    }
    if (at == StringRef::npos)
      break;
  }
  return success();
}

LogicalResult verifyLimits(ModuleOp module) {
  Measurer measurer(module);
  // One by one: a function that others call is no larger for being in the module too.
  for (Region &region : module->getRegions())
    for (Operation &op : region.getOps())
      measurer.measure(&op, 0);
  return failure(measurer.hasFailed);
}

} // namespace tenon

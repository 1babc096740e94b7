#include "compiler/support/Limits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon {
namespace {

constexpr int64_t maxRank = 64, maxAttributeParts = 1 << 22, maxResults = 1 << 20;

/// The depth and the number of nodes of a tree, whose shared parts count each time that they occur.
struct TreeSize {
  int64_t depth = 0, count = 1;

  void include(TreeSize part) {
    depth = std::max(depth, part.depth + 1);
    count = std::min(count + part.count, int64_t{1} << 60);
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

  TreeSize measure(Operation *op, int64_t level) {
    TreeSize tree;
    if (!require(level <= maxDepth, "regions and calls nest more than ", maxDepth, " deep"))
      return tree;
    measure(Attribute(op->getLoc()), 0);
    // A location that is past a limit could not be printed.
    if (!hasFailed)
      place = op->getLoc();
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
          tree.include(measure(&inner, level + 1));
      }
    for (StringRef name : {"callee", "decomposition"})
      if (auto callee = op->getAttrOfType<FlatSymbolRefAttr>(name))
        tree.include(measureCallee(functions.lookup(callee.getAttr()), level));
    require(level + tree.depth <= maxDepth, "regions and calls nest more than ", maxDepth, " deep");
    require(tree.count <= maxInlinedOps, "with its calls inlined, the model has more than ",
            maxInlinedOps, " ops for the compiler to hold in memory");
    return tree;
  }

  bool hasFailed = false;

private:
  template <class... Parts>
  bool require(bool holds, const Parts &...message) {
    if (!holds && !hasFailed) {
      (emitError(place) << ... << message) << ", which is the limit";
      hasFailed = true;
    }
    return !hasFailed;
  }

  /// A function that is absent or recursive is refused later, by name.
  TreeSize measureCallee(Operation *function, int64_t level) {
    if (function && !known.contains(function)) {
      known[function] = {}; // What a recursive call finds.
      TreeSize tree = measure(function, level);
      known[function] = {tree.depth - 1, tree.count};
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
  TreeSize measure(TypeOrAttribute value, int64_t level) {
    auto requireShallow = [&](int64_t depth) {
      return require(depth <= maxAttributeDepth, "a type, attribute or location nests more than ",
                     maxAttributeDepth, " deep");
    };
    if (auto found = known.find(value.getAsOpaquePointer()); found != known.end()) {
      requireShallow(level + found->second.depth);
      return found->second;
    }
    TreeSize tree;
    if (!requireShallow(level))
      return tree;
    auto visit = [&](auto part) { tree.include(measure(part, level + 1)); };
    value.walkImmediateSubElements(visit, visit);
    if constexpr (std::same_as<TypeOrAttribute, Type>)
      verifyShape(value);
    else if (isa<LocationAttr>(value))
      tree.count = 1; // Nothing expands these.
    require(tree.count <= maxAttributeParts, "a type or attribute has more than ",
            maxAttributeParts, " parts");
    known[value.getAsOpaquePointer()] = tree;
    return tree;
  }

  Location place;
  DenseMap<StringAttr, Operation *> functions;
  DenseMap<const void *, TreeSize> known;
};

/// Where the string ends that begins at `opening`, or `npos`.
size_t closingQuote(StringRef text, size_t opening) {
  auto isEscaped = [&](size_t at) {
    size_t backslashes = at - text.take_front(at).rtrim('\\').size();
    return backslashes % 2 == 1;
  };
  size_t at = text.find('"', opening + 1);
  while (at != StringRef::npos && isEscaped(at))
    at = text.find('"', at + 1);
  return at;
}

} // namespace

bool hasCountableSize(ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t size : shape)
    count = llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(size, 1));
  return count >> maxElementsLog2 == 0;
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
      at = closingQuote(text, at);
    } else if (c == '/') {
      at = text.find('\n', at);
    } else if (c == '#') {
      // The parser makes room for every result up to the one that is named.
      StringRef digits = text.substr(at + 1).take_while(llvm::isDigit);
      if (int64_t number = 0; !digits.getAsInteger(10, number) && number >= maxResults)
        return error() << "an op has more than " << maxResults << " results, which is the limit";
    } else if (c == ')' || c == ']' || c == '}' || (c == '>' && at > 0 && text[at - 1] != '-')) {
      depth = std::max<int64_t>(depth - 1, 0);
    } else if (c == '(' || c == '[' || c == '{' || c == '<') {
      ++depth;
      if (depth > maxDepth)
        return error() << "brackets are nested more than " << maxDepth
                       << " deep, which is the limit";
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

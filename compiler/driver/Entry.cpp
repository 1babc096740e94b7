#include "compiler/driver/Entry.h"

#include "compiler/frontends/Signature.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/program/write/Weights.h"
#include "compiler/ttir/ir/Ops.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tenon {
namespace {

/// The first few of `names`, for a message.
std::string someOf(ArrayRef<std::string> names) {
  constexpr size_t shown = 8;
  if (names.empty())
    return "none";
  return llvm::join(names.take_front(shown), ", ") +
         (names.size() > shown ? base::join(" and ", names.size() - shown, " more") : "");
}

/// The entry's arguments by `argN` and by the model's own names.
class Arguments {
public:
  explicit Arguments(func::FuncOp entry) {
    unsigned position = 0;
    for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes())) {
      auto name = entry.getArgAttrOfType<StringAttr>(index, program::nameAttr);
      names.emplace_back("arg" + std::to_string(position), name ? name.str() : "");
      position += tensorCount(type);
      if (name && !indices.try_emplace(name, index).second)
        indices[name] = ambiguous;
    }
    for (auto [index, name] : llvm::enumerate(names))
      indices[name.first] = index;
  }

  bool has(StringRef name) const { return indices.contains(name); }

  /// `role` says what the name was given for.
  unsigned find(const std::string &name, const char *role) const {
    if (!has(name)) {
      auto all = llvm::map_to_vector(llvm::seq(names.size()), [&](size_t i) { return label(i); });
      base::fail(role, " `", name, "` is not an argument of the model, which has ", someOf(all));
    }
    if (indices.at(name) == ambiguous)
      base::fail(role, " `", name, "` names several arguments; name one as argN");
    return indices.at(name);
  }

  std::string label(unsigned index) const {
    auto [position, own] = names[index];
    return own.empty() ? position : position + " (" + own + ")";
  }

  std::vector<std::pair<std::string, std::string>> names;

private:
  static constexpr unsigned ambiguous = -1;
  llvm::StringMap<unsigned> indices;
};

/// The weights, without the names of a tied tensor that the model has no use for. It needs only
/// one.
std::vector<base::NamedTensor> weightsFor(const Arguments &arguments,
                                          ArrayRef<base::NamedTensor> weights) {
  llvm::StringSet<> stored, usedThroughTies;
  for (const base::NamedTensor &weight : weights)
    if (weight.tiedTo.empty())
      stored.insert(weight.name);
  std::vector<base::NamedTensor> used;
  for (const base::NamedTensor &weight : weights)
    if (!weight.tiedTo.empty() && arguments.has(weight.name) && !stored.contains(weight.name)) {
      used.push_back(weight);
      usedThroughTies.insert(weight.tiedTo);
    }
  for (const base::NamedTensor &weight : weights)
    if (weight.tiedTo.empty() &&
        (arguments.has(weight.name) || !usedThroughTies.contains(weight.name)))
      used.push_back(weight);
  return used;
}

/// `attributes` and one more, unless that is null. Callers then set those of all arguments at once,
/// since MLIR keeps a copy of the whole list for each change.
DictionaryAttr with(DictionaryAttr attributes, StringRef name, Attribute value) {
  if (!value)
    return attributes;
  NamedAttrList list(attributes);
  list.set(name, value);
  return list.getDictionary(value.getContext());
}

/// Shows the front end the values that sizes may follow from.
void recordValues(func::FuncOp entry, const Arguments &arguments, const EntryOptions &options) {
  auto record = [&](const base::NamedTensor &given) {
    unsigned index = arguments.find(given.name, "the value's name");
    Type type = entry.getArgument(index).getType();
    if (!ttir::isStorableTensor(type) || toRuntimeType(type) != given.tensor.type)
      base::fail(arguments.label(index), ": expected ", debugString(type), ", given ",
                 given.tensor.type.str());
    entry.setArgAttr(index, knownValueAttr,
                     toAttribute(cast<ShapedType>(type), "value", given.tensor.buffer));
  };
  llvm::for_each(options.values, record);
  for (const base::NamedTensor &weight : weightsFor(arguments, options.weights))
    if (weight.tensor.type.rank() <= 1)
      record(weight);
}

} // namespace

unsigned tensorCount(Type type) {
  if (auto tuple = dyn_cast<TupleType>(type))
    return llvm::sum_of(llvm::map_range(tuple.getTypes(), tensorCount), 0U);
  return isa<TensorType>(type) ? 1 : 0;
}

void recordNames(func::FuncOp entry) {
  if (entry.isExternal())
    return;
  SmallVector<DictionaryAttr> arguments, results;
  for (unsigned index : llvm::seq(entry.getNumArguments()))
    arguments.push_back(
        with(entry.getArgAttrDict(index), program::nameAttr, argumentName(entry, index)));
  for (unsigned index : llvm::seq(entry.getNumResults()))
    results.push_back(
        with(entry.getResultAttrDict(index), program::nameAttr, resultName(entry, index)));
  entry.setAllArgAttrs(arguments);
  entry.setAllResultAttrs(results);
}

func::FuncOp findEntry(ModuleOp module, StringRef name) {
  SmallVector<func::FuncOp> all, exported;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    if (function.getName() == (name.empty() ? "main" : name))
      return function;
    all.push_back(function);
    if (function.isPublic())
      exported.push_back(function);
  }
  if (name.empty() && exported.size() == 1)
    return exported.front();
  std::string names =
      someOf(llvm::map_to_vector(all, [](func::FuncOp op) { return op.getName().str(); }));
  if (all.empty())
    emitError(module.getLoc(), "the model has no function");
  else if (name.empty())
    emitError(module.getLoc(), "the model has no `main`; choose an entry from ") << names;
  else
    emitError(module.getLoc(), "the model has no function `") << name << "`, only " << names;
  return nullptr;
}

std::optional<MissingShapes> specialize(func::FuncOp entry, const EntryOptions &options,
                                        const Frontend &frontend) {
  for (auto function : entry->getBlock()->getOps<func::FuncOp>())
    function.setVisibility(function == entry ? SymbolTable::Visibility::Public
                                             : SymbolTable::Visibility::Private);
  recordNames(entry);
  Arguments arguments(entry);

  auto setShape = [&](unsigned index, const base::Dims &shape, const char *role) {
    Value argument = entry.getArgument(index);
    auto type = dyn_cast<TensorType>(argument.getType());
    if (!type)
      return;
    if (llvm::any_of(shape, [](int64_t size) { return size < 0; }) ||
        (type.hasRank() && failed(verifyCompatibleShape(type.getShape(), shape))))
      base::fail(arguments.label(index), ": expected ", debugString(type), ", given ", role, " [",
                 llvm::join(llvm::map_range(shape, llvm::itostr), ", "), "]");
    argument.setType(RankedTensorType::get(shape, type.getElementType()));
  };
  for (const auto &[name, shape] : options.shapes)
    setShape(arguments.find(name, "the shape's name"), shape, "the shape");
  BitVector isWeight(entry.getNumArguments());
  for (const base::NamedTensor &weight : weightsFor(arguments, options.weights)) {
    // An unknown name may be that of a tuple's element; `bindArguments` will know.
    if (!arguments.has(weight.name) &&
        llvm::any_of(entry.getArgumentTypes(), llvm::IsaPred<TupleType>))
      continue;
    unsigned index = arguments.find(weight.name, "the weight");
    isWeight.set(index);
    if (auto type = dyn_cast<TensorType>(entry.getArgument(index).getType());
        type && !type.hasStaticShape())
      setShape(index, weight.tensor.type.shape, "a weight of shape");
  }
  entry.setType(FunctionType::get(entry.getContext(), entry.front().getArgumentTypes(),
                                  entry.getResultTypes()));
  if (frontend.hasSizesFromValues())
    recordValues(entry, arguments, options);

  MissingShapes::Inputs inputs;
  std::string missing;
  for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes())) {
    auto tensor = dyn_cast<TensorType>(type);
    if (tensor && !isWeight[index])
      inputs.push_back(arguments.names[index]);
    if (tensor && !tensor.hasStaticShape() && missing.empty())
      missing = arguments.label(index) + " is " + debugString(tensor) + " and needs a shape";
  }
  if (!missing.empty())
    return MissingShapes(missing, std::move(inputs));
  if (options.localShards)
    base::require(frontend.useLocalShards(entry, isWeight),
                  "local shards are asked for, but no input goes straight into a shard_map, and "
                  "no result comes straight from one");
  return std::nullopt;
}

std::optional<MissingShapes> askForValues(func::FuncOp entry, const EntryOptions &options,
                                          const std::string &reason) {
  Arguments arguments(entry);
  BitVector isWeight(entry.getNumArguments());
  for (const base::NamedTensor &weight : weightsFor(arguments, options.weights))
    isWeight.set(arguments.find(weight.name, "the weight"));
  MissingShapes::Inputs inputs;
  MissingShapes::Labels labels, titles;
  for (unsigned index : llvm::seq(entry.getNumArguments())) {
    if (!isWeight[index])
      inputs.push_back(arguments.names[index]);
    if (entry.getArgAttr(index, needsValueAttr)) {
      labels.push_back(arguments.names[index].first);
      titles.push_back(arguments.label(index));
    }
  }
  if (labels.empty())
    return std::nullopt;
  return MissingShapes(base::join(reason, "; so the model compiles only for known values of ",
                                  someOf(titles), ", which may be given as weights"),
                       inputs, labels);
}

void bindArguments(func::FuncOp entry, const EntryOptions &options) {
  Arguments arguments(entry);
  entry.getContext()->loadDialect<ttir::TTIRDialect>();
  auto builder = OpBuilder::atBlockBegin(&entry.front());

  BitVector isWeight(entry.getNumArguments());
  for (const auto &[name, tensor, tiedTo] : weightsFor(arguments, options.weights)) {
    unsigned index = arguments.find(name, "the weight");
    Value argument = entry.getArgument(index);
    if (isWeight[index])
      base::fail(arguments.label(index), " is given twice among the weights");
    if (!ttir::isStorableTensor(argument.getType()) ||
        toRuntimeType(argument.getType()) != tensor.type)
      base::fail(arguments.label(index), ": expected ", debugString(argument.getType()),
                 ", given a weight of ", tensor.type.str());
    isWeight.set(index);
    ElementsAttr value = toAttribute(typeOf(argument), arguments.names[index].first, tensor.buffer);
    // An error about its values can then name it.
    Location named = NameLoc::get(builder.getStringAttr(arguments.label(index)), argument.getLoc());
    argument.replaceAllUsesWith(
        ttir::ConstantOp::create(builder, named, argument.getType(), value));
  }
  BitVector isDonated(entry.getNumArguments());
  for (const std::string &name : options.donate) {
    unsigned index = arguments.find(name, "the donated name");
    if (isWeight[index])
      base::fail(arguments.label(index), " is a weight, so it cannot be donated");
    isDonated.set(index);
  }
  SmallVector<DictionaryAttr> all;
  for (unsigned index : llvm::seq(entry.getNumArguments())) {
    DictionaryAttr own = entry.getArgAttrDict(index);
    if (isDonated[index] || isDonor(entry, index))
      own = with(own, program::donatedAttr, builder.getUnitAttr());
    all.push_back(with(own, program::positionAttr, builder.getI64IntegerAttr(index)));
  }
  entry.setAllArgAttrs(all);
  // This fails only for a kind of function whose type cannot change.
  (void)entry.eraseArguments(isWeight);
}

} // namespace tenon

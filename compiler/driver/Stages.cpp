#include "compiler/driver/Stages.h"

#include "compiler/frontends/Frontend.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Buffers.h"
#include "compiler/support/Constants.h"
#include "compiler/ttir/ir/Ops.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tenon {
namespace {

/// The values that an op or its regions take from the function's own block.
SetVector<Value> valuesUsedBy(Operation *op) {
  SetVector<Value> values(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

/// Those in the types and attributes of an op and of its regions.
Shape sizesIn(Operation *op) {
  Shape sizes;
  auto add = [&](SizeListAttr list) { sizes.append(list.getSizes()); };
  op->walk([&](Operation *inner) {
    inner->getAttrDictionary().walk(add);
    for (Value result : inner->getResults())
      sizes.append(shapeOf(result));
  });
  return sizes;
}

/// What one stage gives to the later ones.
struct Handover {
  Value value;
  /// Null for a tensor.
  Atom *symbol = nullptr;
};

class Splitter {
public:
  explicit Splitter(func::FuncOp entry) : entry(entry), symbols(Symbols::of(entry.getContext())) {
    for (unsigned index : llvm::seq(entry.getNumArguments()))
      variableCount += entry.getArgAttr(index, variableAttr) ? 1 : 0;
    for (auto [index, value] : llvm::enumerate(returned().drop_back(variableCount))) {
      if (Attribute size = entry.getResultAttr(index, computedSizeAttr))
        symbolsOfValue[value].push_back(&toSize(size).newestAtom());
      else
        ++resultCount;
    }
  }

  FailureOr<std::vector<Stage>> split() {
    if (failed(assignStages()))
      return failure();
    findHandovers();
    symbols.checkDerivedFacts();
    std::vector<Stage> stages;
    for (size_t number : llvm::seq(handovers.size()))
      stages.push_back(build(number));
    return stages;
  }

private:
  ValueRange returned() { return entry.front().back().getOperands(); }
  size_t stageOf(Value value) const { return stageOfOp.lookup(value.getDefiningOp()); }
  bool isRepeated(Value value) const { return repeated.contains(value.getDefiningOp()); }

  /// The first stage that knows `sizes`. Empty if nothing has computed one of them yet.
  std::optional<size_t> stageOf(const Shape &sizes) const {
    size_t stage = 0;
    for (Size size : sizes)
      for (Atom *symbol : computedSymbolsOf(size)) {
        if (!stageOfSymbol.contains(symbol))
          return std::nullopt;
        stage = std::max(stage, stageOfSymbol.at(symbol));
      }
    return stage;
  }

  void bindSymbolsOf(Value value) {
    for (Atom *symbol : symbolsOfValue.lookup(value)) {
      size_t stage = stageOf(value);
      stageOfSymbol[symbol] = stage + 1;
      handovers.resize(std::max(handovers.size(), stage + 2));
      handovers[stage].push_back({value, symbol});
    }
  }

  LogicalResult assignStages() {
    constexpr StringLiteral tooEarly = "a size is needed before the model has computed it";
    for (BlockArgument argument : entry.getArguments()) {
      if (stageOf(shapeOf(argument)) != 0)
        return emitError(argument.getLoc(), tooEarly);
      bindSymbolsOf(argument);
    }
    for (Operation &op : entry.front().without_terminator()) {
      std::optional<size_t> stage = stageOf(sizesIn(&op));
      if (!stage)
        return emitError(op.getLoc(), tooEarly);
      bool isFromConstants = op.getNumRegions() == 0 && isMemoryEffectFree(&op);
      for (Value operand : valuesUsedBy(&op)) {
        stage = std::max(*stage, stageOf(operand));
        isFromConstants &= isRepeated(operand);
      }
      stageOfOp[&op] = *stage;
      if (isFromConstants)
        repeated.insert(&op);
      for (Value result : op.getResults())
        bindSymbolsOf(result);
    }
    return success();
  }

  void findHandovers() {
    SetVector<Value> tensors;
    auto noteUse = [&](Value value, size_t stage) {
      if (value.getDefiningOp() && !isRepeated(value) && stageOf(value) < stage)
        tensors.insert(value);
    };
    for (Operation &op : entry.front().without_terminator())
      for (Value operand : valuesUsedBy(&op))
        noteUse(operand, stageOfOp.at(&op));
    for (Value result : returned().take_front(resultCount))
      noteUse(result, handovers.size() - 1);
    for (Value tensor : tensors)
      handovers[stageOf(tensor)].push_back({tensor});
  }

  /// The ops of a stage, last first.
  SmallVector<Operation *> opsOf(size_t stage, ValueRange results) {
    DenseSet<Value> used(results.begin(), results.end());
    auto isUsed = [&](Value value) { return used.contains(value); };
    SmallVector<Operation *> ops;
    for (Operation &op : llvm::reverse(entry.front().without_terminator())) {
      if (repeated.contains(&op) ? llvm::any_of(op.getResults(), isUsed)
                                 : stageOfOp.at(&op) == stage) {
        ops.push_back(&op);
        used.insert_range(valuesUsedBy(&op));
      }
    }
    return ops;
  }

  /// A stage's back end frees its weights, so one that an earlier stage has is copied.
  void separateWeights(func::FuncOp function) {
    DenseSet<Attribute> own;
    function.walk([&](ttir::ConstantOp constant) {
      ElementsAttr value = constant.getValue();
      own.insert(value);
      if (isa<DenseResourceElementsAttr>(value) && takenWeights.contains(value))
        constant.setValueAttr(
            toAttribute(typeOf(constant), "copy", base::Buffer::copyOf(toBuffer(value).span())));
    });
    takenWeights.insert_range(own);
  }

  /// Gives `function` the inputs of stage `number`, and `stage` their symbols.
  IRMapping addArguments(func::FuncOp function, size_t number, Stage &stage) {
    OpBuilder builder(function);
    IRMapping mapping;
    SmallVector<DictionaryAttr> attributes;
    Block *body = function.addEntryBlock();
    int64_t position = 0;
    for (BlockArgument argument : entry.getArguments().drop_back(number == 0 ? 0 : variableCount)) {
      mapping.map(argument, body->addArgument(argument.getType(), argument.getLoc()));
      // A later stage may still need it.
      NamedAttrList own(entry.getArgAttrDict(argument.getArgNumber()));
      own.erase(program::donatedAttr);
      attributes.push_back(own.getDictionary(builder.getContext()));
      position = cast<IntegerAttr>(own.get(program::positionAttr)).getInt();
    }
    for (size_t earlier : llvm::seq(number))
      for (auto [value, symbol] : handovers[earlier]) {
        ++position;
        attributes.push_back(builder.getDictionaryAttr(
            builder.getNamedAttr(program::positionAttr, builder.getI64IntegerAttr(position))));
        if (!symbol) {
          mapping.map(value, body->addArgument(value.getType(), value.getLoc()));
          continue;
        }
        Shape rows{symbols.resolve(symbol->asSize()), 0};
        body->addArgument(tensorType(rows, builder.getI8Type()), value.getLoc());
        stage.dimensions.push_back({symbol, position, /*dim=*/0});
      }
    function.setType(builder.getFunctionType(body->getArgumentTypes(), {}));
    function.setAllArgAttrs(attributes);
    return mapping;
  }

  Stage build(size_t number) {
    Stage stage{ModuleOp::create(entry.getLoc()), symbols.openDimensions};
    stage.module.get()->setAttr(SymbolsAttr::name, SymbolsAttr::get(entry.getContext()));
    auto builder = OpBuilder::atBlockEnd(stage.module->getBody());
    auto function = func::FuncOp::create(builder, entry.getLoc(), entry.getName(),
                                         builder.getFunctionType({}, {}));
    IRMapping mapping = addArguments(function, number, stage);

    SmallVector<Value> results;
    for (auto [value, symbol] : handovers[number]) {
      results.push_back(value);
      stage.sizeCount += symbol ? 1 : 0;
    }
    bool isLast = number + 1 == handovers.size();
    if (isLast)
      results = returned().take_front(resultCount);
    if (number == 0)
      llvm::append_range(results, returned().take_back(variableCount));

    builder.setInsertionPointToEnd(&function.front());
    SmallVector<Operation *> ops = opsOf(number, results);
    for (Operation *op : llvm::reverse(ops))
      builder.clone(*op, mapping);
    for (Value &result : results)
      result = mapping.lookup(result);
    func::ReturnOp::create(builder, entry.getLoc(), results);
    function.setType(
        builder.getFunctionType(function.getArgumentTypes(), ValueRange(results).getTypes()));
    for (unsigned index : llvm::seq(isLast ? resultCount : 0))
      function.setResultAttrs(index, entry.getResultAttrDict(index));
    separateWeights(function);
    return stage;
  }

  func::FuncOp entry;
  Symbols &symbols;
  /// The entry returns the model's own results, the computed sizes, and the variables' next values.
  unsigned resultCount = 0, variableCount = 0;
  DenseMap<Value, SmallVector<Atom *, 1>> symbolsOfValue;

  DenseMap<Operation *, size_t> stageOfOp;
  DenseMap<Atom *, size_t> stageOfSymbol;
  /// The ops on constants and sizes. Each stage that needs one has it, and so can fold it.
  DenseSet<Operation *> repeated;
  /// Of each stage, the sizes first.
  std::vector<std::vector<Handover>> handovers;
  DenseSet<Attribute> takenWeights;
};

} // namespace

bool computesSizes(func::FuncOp entry) {
  return llvm::any_of(llvm::seq(entry.getNumResults()),
                      [&](unsigned index) { return entry.getResultAttr(index, computedSizeAttr); });
}

FailureOr<std::vector<Stage>> splitIntoStages(func::FuncOp entry) {
  return Splitter(entry).split();
}

} // namespace tenon

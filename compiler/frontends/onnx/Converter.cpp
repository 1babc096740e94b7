#include "compiler/frontends/onnx/Converter.h"

#include "compiler/frontends/Frontend.h"
#include "compiler/frontends/onnx/Node.h"
#include "compiler/frontends/onnx/read/Import.h"
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/support/Constants.h"
#include "compiler/support/Limits.h"
#include "compiler/ttir/ir/CheckOp.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

/// Its message begins with the node that it is about.
struct NodeError : base::Error {
  using Error::Error;
};

} // namespace

Converter::Converter(OpBuilder &builder, func::FuncOp source, Evaluator evaluate)
    : Builder(builder, source.getLoc()), symbols(Symbols::of(builder.getContext())), source(source),
      evaluate(std::move(evaluate)) {
  symbols.subject = [this] { return title(); };
}

Converter::~Converter() { symbols.subject = nullptr; }

std::string Converter::title() const {
  return current ? current->getAttrOfType<StringAttr>(titleAttr).str() : "the model";
}

Tensor Converter::numbers(const Shape &values) {
  if (values.isStatic())
    return constant(cast<ElementsAttr>(builder.getI64TensorAttr(values.staticValues())));
  Values elements;
  for (Size value : values)
    elements.push_back(number(value).unsqueeze(0));
  return concat(elements, 0);
}

void Converter::check(Tensor holds, const std::string &message, ArrayRef<Tensor> shown) {
  if (isTaken)
    holds = holds | ~isTaken;
  Values values;
  for (Tensor value : shown)
    values.push_back(value.broadcastTo(holds.shape()));
  // Braces in a name would be taken for the places of values.
  std::string subject = title();
  std::ranges::replace(subject, '{', '(');
  ttir::CheckOp::create(builder, location, holds, values, subject + ' ' + message,
                        /*kind=*/nullptr);
}

Tensor Converter::newStream(bool isRepeatable) {
  Tensor &run = runCounts[isRepeatable];
  if (!run) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&target.front());
    auto type = tensorType({}, unsignedType(64));
    unsigned index = target.getNumArguments();
    NamedAttrList attributes;
    attributes.set(variableAttr, splatOf(type, APInt(64, 0)));
    if (!isRepeatable)
      attributes.set(randomVariableAttr, builder.getUnitAttr());
    // This fails only for a kind of function whose type cannot change.
    (void)target.insertArgument(index, type, attributes.getDictionary(type.getContext()), location);
    constexpr double streamsPerRun = 0x1p32;
    run = Tensor(*this, target.getArgument(index)) + streamsPerRun;
  }
  return run + double(streamCount++);
}

void Converter::noteRounding(Tensor result, ArrayRef<Tensor> inputs) {
  auto rounding = result.getDefiningOp<ElementwiseOp>();
  if (!rounding || rounding.getKind() != Kind::Typecast || !result.element().isF16() ||
      !elementOf(rounding->getOperand(0)).isF32())
    return;
  // A cast, or an op that passes one on, rounds what it was given.
  auto isGiven = [&](Value value) { return llvm::is_contained(asValues(inputs), value); };
  if (!isGiven(result) && !isGiven(rounding->getOperand(0)))
    unrounded[result] = Tensor(*this, rounding->getOperand(0));
}

void Converter::convertNode(Operation *op) {
  llvm::SaveAndRestore atNode(current, op);
  llvm::SaveAndRestore atPlace(location, op->getLoc());
  try {
    need(++convertedNodes <= maxInlinedOps, "more than ", maxInlinedOps,
         " nodes once its loops are written out, which is the limit");
    Tensors inputs;
    for (Value operand : op->getOperands()) {
      Value known = converted.lookup(operand);
      inputs.push_back(known ? Tensor(*this, known) : Tensor());
    }
    Node node(*this, op, inputs);
    Results results = findRule(op->getName().stripDialect())(node);
    node.requireAllRead();
    results.resize(std::max<size_t>(results.size(), op->getNumResults()));
    for (auto [number, output] : llvm::enumerate(op->getResults())) {
      need(results[number] || output.use_empty(), "its output ", number,
           ", which is not supported");
      need(!results[number] || ttir::isStorableTensor(results[number].getType()),
           "a smaller output");
      converted[output] = results[number];
      if (results[number])
        noteRounding(results[number], inputs);
    }
  } catch (const NodeError &) {
    throw;
  } catch (const base::Error &error) {
    StringRef cause = error.what();
    throw NodeError(title() + (cause.starts_with("needs") ? " " : ": ") + cause.str());
  }
}

Tensors Converter::inlineGraph(Region &graph, ArrayRef<Tensor> inputs) {
  need(graph.getNumArguments() == inputs.size(), "a graph of ", inputs.size(), " inputs, not of ",
       graph.getNumArguments());
  for (auto [argument, input] : llvm::zip(graph.getArguments(), inputs))
    converted[argument] = input;
  Operation &end = graph.front().back();
  for (Operation &op : graph.front())
    if (&op != &end && op.getName().getStringRef() != absentOp)
      convertNode(&op);
  Tensors outputs;
  for (Value output : end.getOperands()) {
    need(bool(converted.lookup(output)), "a value for each output");
    outputs.emplace_back(*this, converted.lookup(output));
  }
  return outputs;
}

Tensor Converter::convertInput(BlockArgument declared) {
  unsigned index = declared.getArgNumber();
  Tensor input(*this, target.getArgument(index));
  auto value = source.getArgAttrOfType<ElementsAttr>(index, knownValueAttr);
  if (!value)
    return input;
  Tensor known = constant(value);
  // The program may be saved, and then be given anything.
  check(equal(input, known) | (isNaN(input) & isNaN(known)),
        base::join("was compiled for the value {0} in arg", index, ", but is given {1}"),
        {known, input});
  return known;
}

/// Exporters also give one name to sizes that differ, so that they are equal is only assumed.
void Converter::nameDimensions() {
  llvm::SaveAndRestore assuming(symbols.isAssuming, true);
  llvm::StringMap<Size> sizes;
  bool areKnown = true;
  for (BlockArgument input : source.getArguments()) {
    auto names = source.getArgAttrOfType<ArrayAttr>(input.getArgNumber(), dimensionsAttr);
    for (auto [name, size] : llvm::zip(names.getAsValueRange<StringAttr>(), shapeOf(input))) {
      if (size.isStatic() || llvm::is_contained<StringRef>({"", "?", "None", "-1"}, name))
        continue;
      symbols.rename(size, name);
      areKnown &= demandEqual(size, sizes.try_emplace(name, size).first->second);
    }
  }
  need(areKnown, "dimensions of one name to be equal");
}

void Converter::addResults(ArrayRef<Tensor> outputs) {
  Values results;
  SmallVector<DictionaryAttr> attributes;
  for (auto [index, output] : llvm::enumerate(outputs)) {
    auto declared = source.getResultAttrOfType<TypeAttr>(index, elementAttr);
    need(!declared || declared.getValue() == output.element(), "its output ", index,
         " to have the elements that it declares, not ", output.element());
    results.push_back(output);
    attributes.push_back(source.getResultAttrDict(index));
  }
  for (auto [symbol, value] : computed) {
    results.push_back(value);
    Attribute size = toAttribute(builder.getContext(), symbol->asSize());
    attributes.push_back(builder.getDictionaryAttr(builder.getNamedAttr(computedSizeAttr, size)));
  }
  for (Tensor next : llvm::make_second_range(runCounts)) {
    results.push_back(next);
    attributes.push_back(builder.getDictionaryAttr({}));
  }
  func::ReturnOp::create(builder, location, results);
  target.setType(builder.getFunctionType(target.getArgumentTypes(), TypeRange(results)));
  target.setAllResultAttrs(attributes);
}

LogicalResult Converter::convertModel() {
  builder.setInsertionPointAfter(source);
  target = func::FuncOp::create(builder, location, source.getName(),
                                builder.getFunctionType(source.getArgumentTypes(), {}));
  target.setArgAttrsAttr(source.getArgAttrsAttr());
  builder.setInsertionPointToEnd(target.addEntryBlock());
  try {
    need(llvm::all_of(source.getArgumentTypes(), ttir::isStorableTensor), "inputs of known rank");
    nameDimensions();
    Tensors inputs;
    for (BlockArgument declared : source.getArguments())
      inputs.push_back(convertInput(declared));
    addResults(inlineGraph(source.getBody(), inputs));
  } catch (const base::Error &error) {
    target.erase();
    StringRef cause = error.what();
    return emitError(source.getLoc(), cause.starts_with("needs") ? "the model " : "") << cause;
  }
  for (unsigned index : llvm::seq(source.getNumArguments()))
    target.removeArgAttr(index, knownValueAttr);
  ttir::eraseDeadOps(target.front());
  source.erase();
  return success();
}

} // namespace tenon::onnx

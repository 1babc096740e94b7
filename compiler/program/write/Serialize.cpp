#include "compiler/program/write/Serialize.h"

#include "compiler/program/ir/Ops.h"
#include "compiler/program/plan/MemoryPlan.h"
#include "compiler/program/write/Commands.h"
#include "compiler/program/write/Weights.h"
#include "compiler/support/Constants.h"
#include "compiler/support/Pass.h"
#include "format/Checksum.h"
#include "format/Collectives.h"
#include "format/Weights.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using flatbuffers::Offset;

namespace tenon {
namespace {

constexpr size_t roomForRoot = 256, page = 4096;

/// Puts a finished FlatBuffer into the part of an image that precedes the weights.
void writeHead(const flatbuffers::FlatBufferBuilder &out, std::span<std::byte> head) {
  std::ranges::fill(head, std::byte{0});
  std::memcpy(head.data(), out.GetBufferPointer(), out.GetSize());
  seal(head);
}

/// The initial value of a variable, unless the file needs none, as for zeros.
ElementsAttr storedValueOf(func::FuncOp entry, unsigned argument) {
  auto value = entry.getArgAttrOfType<ElementsAttr>(argument, variableAttr);
  return value && isSplat(value) && elementBits(value, 0).isZero() ? nullptr : value;
}

LogicalResult verifyIsProgram(func::FuncOp entry) {
  if (!entry.getBody().hasOneBlock())
    return entry.emitOpError("needs a body of one block");
  for (Type type : llvm::concat<const Type>(entry.getArgumentTypes(), entry.getResultTypes()))
    if (!program::isTensor(type))
      return entry.emitOpError("cannot take or return ") << type;
  // Variables lie inside the FlatBuffer, which stops at 2 GB.
  constexpr int64_t maxVariableBytes = 1 << 30;
  int64_t variableBytes = 0;
  for (BlockArgument argument : entry.getArguments()) {
    if (storedValueOf(entry, argument.getArgNumber()))
      variableBytes += staticBytesOf(argument);
    if (variableBytes > maxVariableBytes)
      return entry.emitOpError("has more than ")
             << maxVariableBytes << " bytes of variables, which is the limit";
  }
  WalkResult walk = entry.getBody().walk<WalkOrder::PreOrder>([](Operation *op) -> WalkResult {
    if (isa<func::ReturnOp>(op) || isa_and_present<program::ProgramDialect>(op->getDialect()))
      return success();
    return op->emitOpError("is not supported");
  });
  return failure(walk.wasInterrupted());
}

class Writer {
public:
  explicit Writer(func::FuncOp entry)
      : entry(entry), plan(assignStorage(entry)), formulas(entry),
        arenaBytes(layOutArena(entry, plan)) {
    std::vector<Storage *> small, large, inArena;
    for (Storage &storage : plan.storages) {
      if (storage.space == fb::Space::Arena && !storage.values.empty())
        inArena.push_back(&storage);
      if (storage.space != fb::Space::Weights)
        continue;
      bool isLarge = uint64_t(storage.bytes.staticValue()) >= largeWeightBytes;
      (isLarge ? large : small).push_back(&storage);
    }
    if (!llvm::all_of(inArena, [](const Storage *storage) { return storage->bytes.isStatic(); }))
      stack(inArena);
    // The large ones go last, so that the runtime can cut each off by itself.
    for (Storage *storage : llvm::concat<Storage *>(small, large))
      storage->offset = weights.add(cast<program::ConstantOp>(storage->birth).getValue());
  }

  FailureOr<base::Buffer> write() {
    Operation *module = entry->getParentOp();
    FailureOr<Offset<fb::NativeLibrary>> native = writeNative(module);
    if (failed(native))
      return failure();
    auto body = writeBlock(entry.front());
    auto inputs = out.CreateVector(writeInputs());
    auto results = out.CreateVector(writeResults());
    auto tensorList = out.CreateVector(tensors);
    auto variables = out.CreateVector(writeVariables());
    auto target = writeString(module->getAttr(program::targetAttr));
    auto ranks = module->getAttrOfType<IntegerAttr>(ranksAttr);
    auto symbols = formulas.writeSymbols(out);
    auto constraints = formulas.writeConstraints(out);
    auto formulaList = formulas.writeFormulas(out);

    size_t weightsOffset = llvm::alignTo(out.GetSize() + roomForRoot, page);
    base::Buffer image = base::Buffer::allocate(weightsOffset + weights.size());
    weights.moveTo(image.data() + weightsOffset);
    fb::FinishProgramBuffer(
        out, fb::CreateProgram(out, static_cast<uint32_t>(fb::Version::MAX), inputs, results,
                               tensorList, body, arenaBytes, weightsOffset, weights.size(), *native,
                               target, variables, checksumOf(image.span().subspan(weightsOffset)),
                               ranks ? ranks.getValue().getLimitedValue(UINT32_MAX) : 1, symbols,
                               formulaList, constraints));
    writeHead(out, {image.data(), weightsOffset});
    return image;
  }

private:
  /// Replaces the arena's typical offsets by formulas: each storage begins where those below it
  /// end.
  void stack(ArrayRef<Storage *> storages) {

    std::multimap<int64_t, Storage *> byOffset;
    for (Storage *storage : storages)
      byOffset.emplace(storage->offset, storage);
    DenseMap<const Storage *, StoredSize> ends;
    arenaBytes = 0;
    for (Storage *storage : llvm::make_second_range(byOffset)) {
      storage->offset = 0;
      for (const Storage *lower : storage->below)
        storage->offset = formulas.maximum(storage->offset, ends.at(lower));
      StoredSize bytes = formulas.store(roundUp(storage->bytes, tensorAlignment));
      ends[storage] = formulas.add(storage->offset, bytes);
      arenaBytes = formulas.maximum(arenaBytes, ends[storage]);
    }
  }

  Offset<flatbuffers::Vector<int64_t>> writeShape(Value tensor) {
    return out.CreateVector(formulas.store(shapeOf(tensor)));
  }

  /// Absent unless `text` is a string.
  Offset<flatbuffers::String> writeString(Attribute text) {
    auto string = dyn_cast_if_present<StringAttr>(text);
    return string ? out.CreateString(string.data(), string.size()) : 0;
  }

  Offset<flatbuffers::Vector<uint8_t>> writeBytes(ElementsAttr tensor) {
    base::Buffer bytes = toBuffer(tensor);
    return out.CreateVector(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
  }

  FailureOr<Offset<fb::NativeLibrary>> writeNative(Operation *module) {
    auto native = module->getAttrOfType<DictionaryAttr>(program::nativeAttr);
    if (!native)
      return Offset<fb::NativeLibrary>();
    auto library = native.getAs<DenseIntElementsAttr>("library");
    auto features = native.getAs<ArrayAttr>("features");
    if (!library || !library.getElementType().isInteger(8) || !native.getAs<StringAttr>("cpu") ||
        !features || !llvm::all_of(features, llvm::IsaPred<StringAttr>))
      return emitError(module->getLoc(), program::nativeAttr)
             << " needs the bytes of a `library`, a `cpu` and a list of `features`";
    std::vector<Offset<flatbuffers::String>> names;
    for (Attribute feature : features)
      names.push_back(writeString(feature));
    return fb::CreateNativeLibrary(out, writeBytes(library), writeString(native.get("cpu")),
                                   out.CreateVector(names));
  }

  std::vector<Offset<fb::Input>> writeInputs() {
    std::vector<Offset<fb::Input>> inputs;
    for (auto [index, argument] : llvm::enumerate(entry.getArguments())) {

      auto position = entry.getArgAttrOfType<IntegerAttr>(index, program::positionAttr);
      inputs.push_back(fb::CreateInput(out, *toElementType(elementOf(argument)),
                                       writeShape(argument),
                                       position ? position.getValue().getLimitedValue() : index,
                                       writeString(entry.getArgAttr(index, program::nameAttr)),
                                       plan.storageOf.at(argument)->writable));
    }
    return inputs;
  }

  std::vector<Offset<fb::Variable>> writeVariables() {
    std::vector<Offset<fb::Variable>> variables;
    for (unsigned index : llvm::seq(entry.getNumArguments()))
      if (ElementsAttr value = storedValueOf(entry, index))
        variables.push_back(fb::CreateVariable(out, writeBytes(value)));
      else if (entry.getArgAttr(index, variableAttr))
        variables.push_back(fb::CreateVariable(out, out.CreateVector(std::vector<uint8_t>()),
                                               bool(entry.getArgAttr(index, randomVariableAttr))));
    return variables;
  }

  std::vector<Offset<fb::Result>> writeResults() {
    std::vector<Offset<fb::Result>> results;
    for (auto [index, value] : llvm::enumerate(entry.front().back().getOperands())) {

      const Storage &storage = *plan.storageOf.at(value);
      results.push_back(fb::CreateResult(out, *toElementType(elementOf(value)), writeShape(value),
                                         writeString(entry.getResultAttr(index, program::nameAttr)),
                                         storage.space == fb::Space::Input ? storage.index : -1));
    }
    return results;
  }

  Offset<flatbuffers::Vector<uint32_t>> writeTensors(ValueRange values) {
    std::vector<uint32_t> positions;
    for (Value value : values) {
      const Storage *storage = plan.storageOf.at(value);
      auto [known, isNew] = tensorPositions.try_emplace({storage, value.getType()}, tensors.size());
      if (isNew) {

        tensors.push_back(fb::CreateTensor(out, *toElementType(elementOf(value)), writeShape(value),
                                           storage->space, storage->index, storage->offset));
      }
      positions.push_back(known->second);
    }
    return out.CreateVector(positions);
  }

  Offset<fb::Command> writeCommand(Operation *op) {
    ValueRange inputs = op->getOperands(), outputs;
    CommandOp command;
    if (auto loop = dyn_cast<program::WhileOp>(op)) {
      inputs = loop.getCond().front().back().getOperands();
      auto condition = writeBlock(loop.getCond().front());
      command = fb::CreateWhileOp(out, condition, writeBlock(loop.getBody().front()));
    } else if (isa<program::CaseOp>(op)) {
      std::vector<Offset<fb::Block>> branches;
      for (Region &branch : op->getRegions())
        branches.push_back(writeBlock(branch.front()));
      command = fb::CreateCaseOpDirect(out, &branches);
    } else if (auto composite = dyn_cast<program::CompositeOp>(op)) {
      outputs = op->getResults();
      auto body = writeBlock(composite.getBody().front());
      command = fb::CreateCompositeOp(out, *composite.findKind(), body,
                                      composite.getNumber().convertToDouble(),
                                      out.CreateVector(composite.getTransposed().vec()));
    } else {
      outputs = op->getResults();
      command = writeOp(out, formulas, op);
    }
    std::string place = shortPlaceOf(op->getLoc());
    return fb::CreateCommand(out, command.type, command.table, writeTensors(inputs),
                             writeTensors(outputs), out.CreateSharedString(place));
  }

  Offset<fb::Block> writeBlock(Block &block) {
    std::vector<Offset<fb::Command>> commands;
    for (Operation &op : block.without_terminator())
      if (!isa<program::ConstantOp, program::ReshapeOp>(op))
        commands.push_back(writeCommand(&op));
    return fb::CreateBlockDirect(out, &commands);
  }

  func::FuncOp entry;
  MemoryPlan plan;
  Formulas formulas;
  StoredSize arenaBytes;
  WeightSection weights;
  flatbuffers::FlatBufferBuilder out;
  std::vector<Offset<fb::Tensor>> tensors;
  DenseMap<std::pair<const Storage *, Type>, uint32_t> tensorPositions;
};

LogicalResult showPlan(ModuleOp module) {
  Builder b(module);
  for (auto function : module.getOps<func::FuncOp>()) {
    if (failed(verifyIsProgram(function)))
      return failure();
    MemoryPlan plan = assignStorage(function);
    function->setAttr("arena_bytes", b.getI64IntegerAttr(layOutArena(function, plan)));
    auto describe = [&](Value value) -> Attribute {
      const Storage &storage = *plan.storageOf.at(value);
      int64_t number = storage.space == fb::Space::Arena ? storage.offset : storage.index;
      return b.getStringAttr(fb::EnumNameSpace(storage.space) + (" " + Twine(number)));
    };
    function.walk([&](Operation *op) {
      if (op->getNumResults() > 0 && !isa<program::ConstantOp>(op))
        op->setAttr("place", b.getArrayAttr(llvm::map_to_vector(op->getResults(), describe)));
    });
  }
  return success();
}

} // namespace

std::unique_ptr<Pass> createShowPlanPass() {
  return modulePass<program::ProgramDialect>("program-show-plan", "Show where each tensor will lie",
                                             showPlan);
}

FailureOr<base::Buffer> serialize(func::FuncOp entry) {
  if (failed(verifyIsProgram(entry)))
    return failure();
  entry.getContext()->loadDialect<program::ProgramDialect>();
  return Writer(entry).write();
}

base::Buffer serializeStages(std::span<StageImage> stages) {
  flatbuffers::FlatBufferBuilder out;
  std::vector<Offset<fb::Stage>> list;
  size_t weightsBytes = 0;
  for (const auto &[image, sizeCount] : stages) {
    list.push_back(fb::CreateStage(out, weightsBytes, image.size(), sizeCount));
    weightsBytes += llvm::alignTo(image.size(), page);
  }
  auto stageList = out.CreateVector(list);
  auto inputs = out.CreateVector(std::vector<Offset<fb::Input>>());
  auto results = out.CreateVector(std::vector<Offset<fb::Result>>());
  auto tensors = out.CreateVector(std::vector<Offset<fb::Tensor>>());
  auto body = fb::CreateBlock(out, out.CreateVector(std::vector<Offset<fb::Command>>()));

  size_t weightsOffset = llvm::alignTo(out.GetSize() + roomForRoot, page);
  base::Buffer whole = base::Buffer::allocate(weightsOffset + weightsBytes);
  std::byte *next = whole.data() + weightsOffset;
  for (StageImage &stage : stages) {
    base::Buffer image = std::exchange(stage.image, {});
    next = std::ranges::copy(image.span(), next).out;
    next = std::fill_n(next, llvm::alignTo(image.size(), page) - image.size(), std::byte{0});
  }
  fb::ProgramBuilder root(out);
  root.add_version(static_cast<uint32_t>(fb::Version::MAX));
  root.add_inputs(inputs);
  root.add_results(results);
  root.add_tensors(tensors);
  root.add_body(body);
  root.add_weights_offset(weightsOffset);
  root.add_weights_bytes(weightsBytes);
  root.add_weights_checksum(checksumOf(whole.span().subspan(weightsOffset)));
  root.add_stages(stageList);
  fb::FinishProgramBuffer(out, root.Finish());
  writeHead(out, {whole.data(), weightsOffset});
  return whole;
}

} // namespace tenon

// The sections of a file, and its ops. A model's regions have one block, and define before they
// use.
#include "compiler/support/Limits.h"
#include "compiler/support/bytecode/Bytecode.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Bytecode/Encoding.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
namespace format = mlir::bytecode;

namespace tenon::bytecode {
namespace {

class Reader {
public:
  explicit Reader(File &file) : file(file), context(file.place.getContext()) {}

  void read(Block &block) {
    Cursor in(file, file.bytes);
    in.take(4);
    file.version = in.number();
    in.require(file.version <= format::kVersion, "its version is " + Twine(file.version) +
                                                     ", and Tenon reads up to " +
                                                     Twine(int(format::kVersion)));
    while (in.byte() != 0) { // The producer's name.
    }
    while (in.hasMore())
      if (auto [kind, bytes] = in.section();
          in.require(kind < sections.size(), "a section is unknown"))
        sections[kind] = bytes;
    readStrings();
    readDialects();
    readEntries();
    readResources();
    if (Cursor all = open(format::Section::kProperties); all.hasMore())
      llvm::append_range(properties, all.list([&] { return all.blob(); }));
    Cursor ops = open(format::Section::kIR);
    Scope scope;
    readBlock(ops, block, scope, 0);
  }

private:
  /// The values of the regions around an op, by their numbers; null until they are defined.
  using Scope = std::vector<Value>;

  Cursor open(format::Section::ID kind) { return {file, sections[kind]}; }

  /// A number that has a flag from some version on.
  std::pair<uint64_t, bool> flaggedSince(uint64_t version, Cursor &in) const {
    return file.version >= version ? in.flagged() : std::pair(in.number(), false);
  }

  StringRef dialect(Cursor &in) {
    StringRef *name = in.find(dialects, in.number());
    return name ? *name : "";
  }

  /// Calls `read` for each member of the lists, each of one dialect, that fill the rest.
  void readGroups(Cursor &in, function_ref<void(StringRef)> read) {
    while (in.hasMore()) {
      StringRef name = dialect(in);
      for (uint64_t left = in.count(); left > 0 && in.ok(); --left)
        read(name);
    }
  }

  void readStrings() {
    Cursor in = open(format::Section::kString);
    SmallVector<uint64_t> sizes = in.list([&] { return in.number(); });
    for (uint64_t size : llvm::reverse(sizes)) {
      StringRef text = in.take(size);
      in.require(text.consume_back(StringRef("\0", 1)), "a string has no end");
      file.strings.push_back(text);
    }
  }

  void readDialects() {
    Cursor in = open(format::Section::kDialect);
    llvm::append_range(dialects, in.list([&] {
      auto [name, hasVersion] = flaggedSince(format::kDialectVersioning, in);
      if (hasVersion)
        in.section();
      return in.stringAt(name);
    }));
    if (file.version >= format::kElideUnknownBlockArgLocation)
      in.number(); // Of op names.
    readGroups(in, [&](StringRef dialect) {
      auto [index, wasRegistered] = flaggedSince(format::kNativePropertiesEncoding, in);
      context->getOrLoadDialect(dialect);
      OperationName name((dialect + "." + in.stringAt(index)).str(), context);
      opNames.emplace_back(name, wasRegistered);
    });
  }

  void readEntries() {
    Cursor in = open(format::Section::kAttrTypeOffset), data = open(format::Section::kAttrType);
    uint64_t attributeCount = in.number();
    in.number(); // Of types.
    readGroups(in, [&](StringRef dialect) {
      auto [size, isEncoded] = in.flagged();
      if (file.attributes.size() < attributeCount)
        file.attributes.push_back({dialect, data.take(size), !isEncoded});
      else
        file.types.push_back({dialect, data.take(size), !isEncoded});
    });
  }

  void readResources() {
    Cursor in = open(format::Section::kResourceOffset), data = open(format::Section::kResource);
    auto next = [&] {
      std::pair resource{in.string(), data.take(in.number())};
      in.byte(); // Its kind.
      return resource;
    };
    // Those that no dialect owns come first.
    for (uint64_t groups = in.hasMore() ? in.count() : 0; groups > 0; --groups) {
      in.string();
      in.list(next);
    }
    readGroups(in, [&](StringRef) {
      auto [key, bytes] = next();
      std::optional<AsmResourceBlob> blob;
      if (Cursor entry(file, bytes); entry.hasMore()) {
        entry.number(); // An alignment, to which padding follows the size.
        StringRef contents = bytes.take_back(entry.count());
        blob = HeapAsmResourceBlob::allocateAndCopyWithAlign({contents.data(), contents.size()},
                                                             alignof(double));
      }
      file.resources.push_back(
          DenseResourceElementsHandle::getManagerInterface(context).insert(key, std::move(blob)));
    });
  }

  static void skipUseOrders(Cursor &in, size_t values) {
    for (uint64_t left = values > 1 ? in.count() : 1; left > 0; --left) {
      if (values > 1)
        in.number();
      for (uint64_t uses = in.countOf(in.flagged().first); uses > 0; --uses)
        in.number();
    }
  }

  void readRegion(Cursor &in, Region &region, Scope &scope) {
    uint64_t blocks = in.number();
    if (blocks == 0 || !in.require(blocks == 1, "a region has several blocks"))
      return;
    size_t first = scope.size();
    scope.resize(first + in.count());
    readBlock(in, region.emplaceBlock(), scope, first);
    scope.resize(first);
  }

  void readBlock(Cursor &in, Block &block, Scope &scope, size_t next) {
    auto define = [&](ValueRange values) {
      if (in.require(values.size() <= scope.size() - next, "a region has more values than it says"))
        for (Value value : values)
          scope[next++] = value;
    };
    auto [ops, hasArguments] = in.flagged();
    if (hasArguments) {
      bool isAlwaysPlaced = file.version < format::kElideUnknownBlockArgLocation;
      for (uint64_t left = in.count(); left > 0 && in.ok(); --left) {
        auto [index, isPlaced] = flaggedSince(format::kElideUnknownBlockArgLocation, in);
        block.addArgument(in.typeAt(index),
                          isPlaced || isAlwaysPlaced ? in.location() : UnknownLoc::get(context));
      }
      define(block.getArguments());
      if (file.version >= format::kUseListOrdering && in.byte())
        skipUseOrders(in, block.getNumArguments());
    }
    for (; ops > 0 && in.ok(); --ops)
      if (Operation *op = readOp(in, scope)) {
        block.push_back(op);
        define(op->getResults());
      }
  }

  void readProperties(Cursor in, OperationState &state, bool wasRegistered) {
    auto *own = state.name.getInterface<BytecodeOpInterface>();
    if (own && wasRegistered)
      in.require(succeeded(own->readProperties(in, state)),
                 "the properties of " + state.name.getStringRef());
    else if (!state.name.isRegistered())
      state.propertiesAttr = in.attribute();
    else if (auto named = dyn_cast<DictionaryAttr>(in.attribute());
             in.require(named != nullptr, "the properties of " + state.name.getStringRef()))
      for (NamedAttribute entry : named)
        state.attributes.set(entry.getName(), entry.getValue());
  }

  Operation *readOp(Cursor &in, Scope &scope) {
    using namespace format::OpEncodingMask;
    llvm::SaveAndRestore deeper(depth, depth + 1);
    const auto *name = in.find(opNames, in.number());
    uint8_t parts = in.byte();
    in.require(!(parts & kHasSuccessors), "an op branches to a block");
    if (!in.require(depth <= maxDepth,
                    "regions nest more than " + Twine(maxDepth) + " deep, which is the limit"))
      return nullptr;
    OperationState state(in.location(), name->first);
    if (parts & kHasAttrs)
      if (auto named = dyn_cast<DictionaryAttr>(in.attribute());
          in.require(named != nullptr, "an op's attributes are no dictionary"))
        state.attributes = named;
    if (parts & kHasProperties)
      if (const StringRef *bytes = in.find(properties, in.number()))
        readProperties({file, *bytes}, state, name->second);
    if (parts & kHasResults)
      state.addTypes(in.types());
    if (parts & kHasOperands)
      state.addOperands(in.list([&] {
        const Value *value = in.find(scope, in.number());
        return in.require(value && *value, "a value is used before it is defined") ? *value
                                                                                   : Value();
      }));
    if (parts & kHasUseListOrders)
      skipUseOrders(in, state.types.size());
    if (parts & kHasInlineRegions) {
      auto [count, isIsolated] = in.flagged();
      count = in.countOf(count);
      std::optional<Cursor> apart;
      if (isIsolated && count > 0 && file.version >= format::kLazyLoading)
        apart.emplace(file, in.section().second);
      for (Scope own; count > 0 && in.ok(); --count)
        readRegion(apart ? *apart : in, *state.addRegion(), isIsolated ? own : scope);
    }
    return in.ok() ? Operation::create(state) : nullptr;
  }

  File &file;
  MLIRContext *context;
  std::array<StringRef, format::Section::kNumSections> sections;
  std::vector<StringRef> dialects, properties;
  /// With whether the writer knew the op.
  std::vector<std::pair<OperationName, bool>> opNames;
  int64_t depth = 0;
};

} // namespace

LogicalResult read(StringRef bytes, Location place, ArrayRef<Encoding> encodings, Block &block) {
  File file{bytes, place, encodings};
  Reader(file).read(block);
  return success(file.ok);
}

} // namespace tenon::bytecode

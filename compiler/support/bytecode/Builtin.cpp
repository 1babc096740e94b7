// The builtin types and attributes that models have.
#include "compiler/support/Limits.h"
#include "compiler/support/bytecode/Bytecode.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;

namespace tenon::bytecode {

SmallVector<Type> Cursor::types() {
  return list([&] { return type(); });
}

SmallVector<int64_t> Cursor::integers() {
  return list([&] { return integer(); });
}

Type Cursor::functionType() {
  SmallVector<Type> inputs = types();
  return FunctionType::get(context, inputs, types());
}

Type Cursor::tensorType() {
  SmallVector<int64_t> shape = integers();
  Type element = type();
  require(hasCountableSize(shape),
          "a tensor's size reaches 2^" + Twine(maxElementsLog2) + " elements, which is the limit");
  return RankedTensorType::getChecked(invalid(), shape, element);
}

StringAttr Cursor::name() {
  auto text = dyn_cast<StringAttr>(attribute());
  return require(text != nullptr, "a name is no string") ? text : StringAttr::get(context);
}

ArrayAttr Cursor::array() {
  return ArrayAttr::get(context, list([&] { return attribute(); }));
}

Attribute Cursor::dictionary() {
  SmallVector<NamedAttribute> entries;
  for (auto [key, value] : list([&] { return std::pair{name(), attribute()}; }))
    if (require(!key.empty(), "a key is empty"))
      entries.emplace_back(key, value);
  return require(!DictionaryAttr::findDuplicate(entries, /*isSorted=*/false), "a key is repeated")
             ? DictionaryAttr::get(context, entries)
             : nullptr;
}

Attribute Cursor::scalar() {
  Type scalar = type();
  if (auto format = dyn_cast<FloatType>(scalar))
    return FloatAttr::get(scalar, real(format.getFloatSemantics()));
  if (!scalar.isIntOrIndex())
    return {};
  return IntegerAttr::get(scalar, bits(scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth()));
}

Attribute Cursor::tensor(size_t mostDenseBytes) {
  auto tensor = dyn_cast<RankedTensorType>(type());
  ArrayRef<char> bytes;
  if (failed(readBlob(bytes)) || !tensor || !tensor.hasStaticShape() ||
      !hasCountableSize(tensor.getShape()) ||
      !isa<IntegerType, IndexType, FloatType, ComplexType>(tensor.getElementType()) ||
      tensor.getElementType().isInteger(0))
    return {};
  // Bools are packed in bits, as this MLIR has them, except by releases that give each a byte.
  bool isBool = tensor.getElementType().isInteger(1), isSplat = false;
  bool isByteSplat = bytes.size() == 1 && tensor.getNumElements() > 8;
  if (isBool && (isByteSplat || std::ssize(bytes) == tensor.getNumElements()))
    return DenseElementsAttr::get(tensor, ArrayRef(SmallVector<bool>(bytes.begin(), bytes.end())));
  if (!require(DenseElementsAttr::isValidRawBuffer(tensor, bytes, isSplat),
               "a constant's bytes do not match its type"))
    return {};
  if (bytes.size() <= mostDenseBytes || isBool)
    return DenseElementsAttr::getFromRawBuffer(tensor, bytes);
  return DenseResourceElementsAttr::get(
      tensor, "constant", HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, alignof(double)));
}

namespace {

Type decodeType(Cursor &in, uint64_t code) {
  enum : uint8_t {
    Integer,
    Function = 2,
    Complex = 9,
    Ranked = 13,
    RankedWithEncoding,
    Tuple,
    Unranked = 18
  };
  constexpr std::pair<uint64_t, StringLiteral> plain[] = {{1, "index"}, {3, "bf16"}, {4, "f16"},
                                                          {5, "f32"},   {6, "f64"},  {12, "none"}};
  switch (code) {
  case Integer: {
    uint64_t packed = in.number(), width = packed >> 2, signedness = packed & 3;
    if (!in.require(width <= 64, "an integer has more than 64 bits") ||
        signedness > IntegerType::Unsigned)
      return {};
    return IntegerType::get(in.context, width, IntegerType::SignednessSemantics(signedness));
  }
  case Function:
    return in.functionType();
  case Complex:
    return ComplexType::getChecked(in.invalid(), in.type());
  case Ranked:
    return in.tensorType();
  case RankedWithEncoding: {
    Attribute encoding = in.attribute();
    auto tensor = cast_if_present<RankedTensorType>(in.tensorType());
    return tensor ? tensor.cloneWithEncoding(encoding) : nullptr;
  }
  case Tuple:
    return TupleType::get(in.context, in.types());
  case Unranked:
    return UnrankedTensorType::getChecked(in.invalid(), in.type());
  default:
    for (auto [known, name] : plain)
      if (code == known)
        return parseType(name, in.context);
    in.emitError("it has a vector, a memref, or a float of more than 64 bits");
    return {};
  }
}

Attribute decodeAttribute(Cursor &in, uint64_t code) {
  enum : uint8_t {
    Array,
    Dictionary,
    String,
    Symbol = 4,
    TypeValue = 6,
    Unit,
    Integer,
    Float,
    CallSite,
    Line,
    Fused,
    FusedWithMetadata,
    Name,
    Unknown,
    Resource,
    DenseArray,
    Dense,
    Range = 22
  };
  MLIRContext *context = in.context;
  switch (code) {
  case Array:
    return in.array();
  case Dictionary:
    return in.dictionary();
  case String:
    return in.string();
  case Symbol:
    return FlatSymbolRefAttr::get(in.name());
  case TypeValue:
    return TypeAttr::get(in.type());
  case Unit:
    return UnitAttr::get(context);
  case Integer:
  case Float:
    return in.scalar();
  case CallSite: {
    Location callee = in.location();
    return CallSiteLoc::get(callee, in.location());
  }
  case Line:
  case Range: {
    // Only where a range begins is kept.
    StringAttr file = in.name();
    auto numbers = code == Range ? in.list([&] { return in.number(); })
                                 : SmallVector<uint64_t>{in.number(), in.number()};
    numbers.resize(2);
    return FileLineColLoc::get(file, numbers[0], numbers[1]);
  }
  case Fused:
  case FusedWithMetadata: {
    SmallVector<Location> parts = in.list([&] { return in.location(); });
    return FusedLoc::get(context, parts, code == Fused ? nullptr : in.attribute());
  }
  case Name: {
    StringAttr name = in.name();
    return NameLoc::get(name, in.location());
  }
  case Unknown:
    return UnknownLoc::get(context);
  case Resource: {
    auto tensor = dyn_cast<RankedTensorType>(in.type());
    return tensor ? DenseResourceElementsAttr::get(tensor, in.resource()) : Attribute();
  }
  case DenseArray: {
    Type element = in.type();
    int64_t size = in.count();
    ArrayRef<char> bytes;
    return succeeded(in.readBlob(bytes))
               ? DenseArrayAttr::getChecked(in.invalid(), context, element, size, bytes)
               : Attribute();
  }
  case Dense:
    return in.tensor();
  default:
    // No op that Tenon knows takes one of the rest, so one that matters is refused where it is
    // used.
    in.takeRest();
    return UnitAttr::get(context);
  }
}

} // namespace

const Encoding builtinEncoding{"builtin", decodeType, decodeAttribute};

} // namespace tenon::bytecode

#include "compiler/stablehlo/portable/Portable.h"

#include "compiler/stablehlo/Attributes.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

enum TypeCode : uint8_t {
  Complex = 1,
  Function = 8,
  Ranked = 20,
  RankedWithEncoding = 21,
  Tuple = 23,
  Quantized = 24,
  Unranked = 25,
  QuantizedPerAxis = 30,
};

/// The types that are nothing but their code.
constexpr std::pair<uint64_t, StringLiteral> plainTypes[] = {
    {0, "i1"},
    {2, "bf16"},
    {3, "f16"},
    {4, "f32"},
    {5, "f64"},
    {6, "f8E4M3FN"},
    {7, "f8E5M2"},
    {9, "index"},
    {10, "i4"},
    {11, "i8"},
    {12, "i16"},
    {13, "i32"},
    {14, "i64"},
    {15, "ui4"},
    {16, "ui8"},
    {17, "ui16"},
    {18, "ui32"},
    {19, "ui64"},
    {27, "f8E4M3FNUZ"},
    {28, "f8E5M2FNUZ"},
    {29, "f8E4M3B11FNUZ"},
    {31, "i2"},
    {32, "ui2"},
    {33, "none"},
    {34, "tf32"},
    {35, "f8E4M3"},
    {36, "f8E3M4"},
    {37, "f4E2M1FN"},
    {38, "f6E2M3FN"},
    {39, "f6E3M2FN"},
    {40, "f8E8M0FNU"},
    {22, "!stablehlo.token"},
};

enum AttributeCode : uint8_t {
  Array = 1,
  Boolean = 2,
  ApiVersion = 5,
  Dictionary = 6,
  Float = 8,
  Integer = 9,
  String = 14,
  Tensor = 15,
  TypeValue = 17,
};

enum ShardyCode : uint8_t {
  ManualAxes = 0,
  MeshAxis = 1,
  Mesh = 2,
  Axis = 4,
  DimensionSharding = 5,
  Sharding = 6,
  Shardings = 7,
  UnreducedSharding = 15,
  UnreducedShardings = 16,
  OtherwiseUnreducedSharding = 17,
};

/// The attributes that are one number, with the case that each number stands for.
constexpr std::tuple<uint64_t, StringLiteral, StringLiteral> enumerations[] = {
    {3, "comparison_direction", "EQ NE GE GT LE LT"},
    {4, "comparison_type", "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED"},
    {7, "fft_type", "FFT IFFT RFFT IRFFT"},
    {11, "precision", "DEFAULT HIGH HIGHEST"},
    {12, "rng_algorithm", "DEFAULT THREE_FRY PHILOX"},
    {13, "rng_distribution", "INVALID UNIFORM NORMAL"},
    {16, "transpose", "TRANSPOSE_INVALID NO_TRANSPOSE TRANSPOSE ADJOINT"},
};

/// Decodes one entry. After a failure, reads give harmless values and `ok` stays false.
class Decoder {
public:
  explicit Decoder(DialectBytecodeReader &reader) : reader(reader), context(reader.getContext()) {}

  Type decodeType() {
    uint64_t code = number();
    auto invalid = [&] { return reader.emitError(); };
    auto types = [&] { return list([&] { return type(); }); };
    switch (code) {
    case Complex:
      return ComplexType::getChecked(invalid, type());
    case Function: {
      SmallVector<Type> inputs = types();
      return FunctionType::get(context, inputs, types());
    }
    case RankedWithEncoding:
      attribute(); // Bounds of `?` dimensions, which specialising has no use for.
      [[fallthrough]];
    case Ranked: {
      SmallVector<int64_t> shape = list([&] { return integer(); });
      Type element = type();
      return ok ? RankedTensorType::getChecked(invalid, shape, element) : Type();
    }
    case Unranked: {
      Type element = type();
      return ok ? UnrankedTensorType::getChecked(invalid, element) : Type();
    }
    case Tuple:
      return TupleType::get(context, types());
    case Quantized:
    case QuantizedPerAxis:
      return decodeQuantized(code == QuantizedPerAxis);
    default:
      for (auto [known, name] : plainTypes)
        if (code == known)
          return parseType(name, context);
      invalid() << "the VHLO type with code " << code << " is not supported";
      return {};
    }
  }

  Attribute decodeAttribute() {
    uint64_t code = number();
    switch (code) {
    case Array:
      return ArrayAttr::get(context, list([&] { return attribute(); }));
    case Boolean:
      return BoolAttr::get(context, number() != 0);
    case ApiVersion:
      return IntegerAttr::get(IntegerType::get(context, 32), static_cast<int32_t>(number()));
    case Dictionary:
      return decodeDictionary();
    case Float:
    case Integer:
      return decodeScalar();
    case String:
      return string();
    case Tensor:
      return decodeTensor();
    case TypeValue:
      return TypeAttr::get(type());
    default:
      for (auto [known, name, cases] : enumerations)
        if (code == known)
          return decodeEnumeration(name, cases);
      return skip(); // Accuracies, aliases, bounds and meshes change no value here.
    }
  }

  /// An axis is its name, and the axes of a dimension are a list. Each may end with more than that.
  Attribute decodeShardy() {
    auto attributes = [&] { return ArrayAttr::get(context, list([&] { return attribute(); })); };
    auto ending = [&](Attribute value) { return skip(), value; };
    switch (uint64_t code = number()) {
    case ManualAxes:
    case DimensionSharding:
    case Shardings:
    case UnreducedShardings:
      return ending(attributes());
    case MeshAxis:
      return ArrayAttr::get(context,
                            {string(), IntegerAttr::get(IntegerType::get(context, 64), integer())});
    case Mesh:
      return decodeMesh(attributes());
    case Axis: {
      StringAttr name = string();
      Attribute part;
      ok = ok && succeeded(reader.readOptionalAttribute(part));
      return part ? StringAttr::get(context, name.getValue() + sdy::partOfAxis) : name;
    }
    case Sharding:
    case UnreducedSharding:
    case OtherwiseUnreducedSharding: {
      Attribute mesh = attribute();
      auto dims = llvm::map_to_vector(attributes(), llvm::DynCastTo<ArrayAttr>);
      attributes(); // The axes that are said to be replicated.
      ArrayAttr unreduced = code == Sharding ? ArrayAttr::get(context, {}) : attributes();
      return llvm::is_contained(dims, nullptr)
                 ? malformed("sharding")
                 : ending(sdy::ShardingAttr::get(context, mesh, dims, unreduced));
    }
    default:
      return skip();
    }
  }

  /// Passes over the rest of the entry, whose end shows only as a failure to read.
  Attribute skip() {
    ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
    for (bool byte = false; succeeded(reader.readBool(byte));)
      ;
    return UnitAttr::get(context);
  }

  bool ok = true;

private:
  uint64_t number() {
    uint64_t value = 0;
    ok = ok && succeeded(reader.readVarInt(value));
    return value;
  }
  int64_t integer() {
    int64_t value = 0;
    ok = ok && succeeded(reader.readSignedVarInt(value));
    return value;
  }
  APFloat real(const llvm::fltSemantics &format = APFloat::IEEEdouble()) {
    FailureOr<APFloat> value = failure();
    if (ok)
      value = reader.readAPFloatWithKnownSemantics(format);
    ok = succeeded(value);
    return value.value_or(APFloat::getLargest(format));
  }
  StringAttr string() {
    StringRef text;
    ok = ok && succeeded(reader.readString(text));
    return StringAttr::get(context, text);
  }
  Type type() {
    Type value;
    ok = ok && succeeded(reader.readType(value));
    return ok ? value : Float32Type::get(context);
  }
  Attribute attribute() {
    Attribute value;
    ok = ok && succeeded(reader.readAttribute(value));
    return ok ? value : UnitAttr::get(context);
  }
  /// Unlike the reader's own lists, this trusts the count no further than the bytes go.
  template <class Read>
  SmallVector<std::invoke_result_t<Read>> list(Read read) {
    SmallVector<std::invoke_result_t<Read>> values;
    for (uint64_t count = number(); ok && count > 0; --count)
      values.push_back(read());
    return values;
  }
  Attribute malformed(StringRef what) {
    if (ok)
      reader.emitError("malformed VHLO ") << what;
    return {};
  }

  Type decodeQuantized(bool perAxis) {
    context->loadDialect<quant::QuantDialect>();
    auto invalid = [&] { return reader.emitError(); };
    unsigned flags = number();
    Type storage = type(), expressed = type();
    if (!perAxis) {
      double scale = real().convertToDouble();
      int64_t zeroPoint = integer(), min = integer(), max = integer();
      return ok ? quant::UniformQuantizedType::getChecked(invalid, flags, storage, expressed, scale,
                                                          zeroPoint, min, max)
                : Type();
    }
    auto axis = static_cast<int32_t>(number());
    int64_t min = integer(), max = integer();
    SmallVector<double> scales = list([&] { return real().convertToDouble(); });
    SmallVector<int64_t> zeroPoints = list([&] { return integer(); });
    return ok ? quant::UniformQuantizedPerAxisType::getChecked(invalid, flags, storage, expressed,
                                                               scales, zeroPoints, axis, min, max)
              : Type();
  }

  Attribute decodeMesh(ArrayAttr axes) {
    SmallVector<StringAttr> names;
    SmallVector<int64_t> sizes, devices = list([&] { return integer(); });
    for (Attribute axis : axes) {
      auto pair = dyn_cast<ArrayAttr>(axis);
      if (!pair || pair.size() != 2 || !isa<StringAttr>(pair[0]) || !isa<IntegerAttr>(pair[1]))
        return malformed("mesh");
      names.push_back(cast<StringAttr>(pair[0]));
      sizes.push_back(cast<IntegerAttr>(pair[1]).getValue().getLimitedValue());
    }
    return sdy::MeshAttr::getChecked([&] { return reader.emitError(); }, context, ArrayRef(names),
                                     ArrayRef(sizes), ArrayRef(devices));
  }

  Attribute decodeDictionary() {
    NamedAttrList entries;
    for (auto [key, value] : list([&] { return std::array{attribute(), attribute()}; })) {
      auto name = dyn_cast<StringAttr>(key);
      if (!name || name.empty())
        return malformed("dictionary");
      entries.set(name, value);
    }
    return entries.getDictionary(context);
  }

  Attribute decodeScalar() {
    Type scalar = type();
    if (auto format = dyn_cast<FloatType>(scalar))
      return FloatAttr::get(scalar, real(format.getFloatSemantics()));
    if (!scalar.isIntOrIndex())
      return malformed("number");
    FailureOr<APInt> bits =
        reader.readAPIntWithKnownWidth(scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth());
    return succeeded(bits) ? IntegerAttr::get(scalar, *bits) : Attribute();
  }

  Attribute decodeEnumeration(StringRef name, StringRef cases) {
    SmallVector<StringRef> values = llvm::to_vector(llvm::split(cases, ' '));
    uint64_t index = number();
    if (index >= values.size())
      return malformed(name);
    return parseAttribute(("#stablehlo<" + name + " " + values[index] + ">").str(), context);
  }

  Attribute decodeTensor() {
    auto tensor = dyn_cast<RankedTensorType>(type());
    ArrayRef<char> bytes;
    ok = ok && succeeded(reader.readBlob(bytes));
    if (!ok || !tensor || !tensor.hasStaticShape() ||
        !isa<IntegerType, IndexType, FloatType, ComplexType>(tensor.getElementType()))
      return malformed("tensor");
    // Bools are packed in bits, as MLIR has them, except by a few releases that gave each a byte.
    bool isByteSplat = bytes.size() == 1 && tensor.getNumElements() > 8;
    if (tensor.getElementType().isInteger(1) &&
        (isByteSplat || std::ssize(bytes) == tensor.getNumElements()))
      return DenseElementsAttr::get(tensor,
                                    ArrayRef(SmallVector<bool>(bytes.begin(), bytes.end())));
    bool isSplat = false;
    if (!DenseElementsAttr::isValidRawBuffer(tensor, bytes, isSplat))
      return malformed("tensor");
    // A resource can be freed once its weights are packed; a dense attribute lasts for ever.
    constexpr size_t maxDenseBytes = 1 << 16;
    if (bytes.size() <= maxDenseBytes || tensor.getElementType().isInteger(1))
      return DenseElementsAttr::getFromRawBuffer(tensor, bytes);
    return DenseResourceElementsAttr::get(
        tensor, "constant", HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, alignof(double)));
  }

  DialectBytecodeReader &reader;
  MLIRContext *context;
};

} // namespace

void addPortableDecoders(BytecodeReaderConfig &config) {
  config.attachTypeCallback([](DialectBytecodeReader &reader, StringRef dialect, Type &entry) {
    if (dialect != "vhlo")
      return success();
    Decoder decoder(reader);
    Type type = decoder.decodeType();
    entry = decoder.ok ? type : Type();
    return success(entry != nullptr);
  });
  config.attachAttributeCallback([](DialectBytecodeReader &reader, StringRef dialect,
                                    Attribute &entry) {
    if (dialect != "vhlo" && dialect != "sdy")
      return success();
    Decoder decoder(reader);
    Attribute attribute = dialect == "vhlo" ? decoder.decodeAttribute() : decoder.decodeShardy();
    entry = decoder.ok ? attribute : Attribute();
    return success(entry != nullptr);
  });
}

} // namespace tenon::stablehlo

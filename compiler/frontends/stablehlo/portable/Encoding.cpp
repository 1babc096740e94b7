#include "compiler/frontends/stablehlo/portable/Portable.h"

#include "compiler/frontends/stablehlo/Attributes.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

using bytecode::Cursor;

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
  AxisRef = 22,
  MeshAxes = 23,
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

Type decodeQuantized(Cursor &in, bool perAxis) {
  in.context->loadDialect<quant::QuantDialect>();
  auto scale = [&] { return in.real().convertToDouble(); };
  unsigned flags = in.number();
  Type storage = in.type(), expressed = in.type();
  if (!perAxis) {
    double only = scale();
    int64_t zeroPoint = in.integer(), min = in.integer(), max = in.integer();
    return quant::UniformQuantizedType::getChecked(in.invalid(), flags, storage, expressed, only,
                                                   zeroPoint, min, max);
  }
  auto axis = static_cast<int32_t>(in.number());
  int64_t min = in.integer(), max = in.integer();
  SmallVector<double> scales = in.list(scale);
  return quant::UniformQuantizedPerAxisType::getChecked(in.invalid(), flags, storage, expressed,
                                                        scales, in.integers(), axis, min, max);
}

Type decodeType(Cursor &in, uint64_t code) {
  switch (code) {
  case Complex:
    return ComplexType::getChecked(in.invalid(), in.type());
  case Function:
    return in.functionType();
  case RankedWithEncoding:
    in.attribute(); // Bounds of `?` dimensions, which specialising has no use for.
    [[fallthrough]];
  case Ranked:
    return in.tensorType();
  case Unranked:
    return UnrankedTensorType::getChecked(in.invalid(), in.type());
  case Tuple:
    return TupleType::get(in.context, in.types());
  case Quantized:
  case QuantizedPerAxis:
    return decodeQuantized(in, code == QuantizedPerAxis);
  default:
    for (auto [known, name] : plainTypes)
      if (code == known)
        return parseType(name, in.context);
    in.emitError() << "the VHLO type with code " << code;
    return {};
  }
}

/// Passes over the rest of the entry.
Attribute ending(Cursor &in, Attribute value = {}) {
  in.takeRest();
  return value ? value : UnitAttr::get(in.context);
}

Attribute decodeEnumeration(Cursor &in, StringRef name, StringRef cases) {
  SmallVector<StringRef> values = llvm::to_vector(llvm::split(cases, ' '));
  uint64_t index = in.number();
  if (!in.require(index < values.size(), "a " + name + " is unknown"))
    return {};
  return parseAttribute(("#stablehlo<" + name + " " + values[index] + ">").str(), in.context);
}

Attribute decodeAttribute(Cursor &in, uint64_t code) {
  switch (code) {
  case Array:
    return in.array();
  case Boolean:
    return BoolAttr::get(in.context, in.number() != 0);
  case ApiVersion:
    return IntegerAttr::get(IntegerType::get(in.context, 32), static_cast<int32_t>(in.number()));
  case Dictionary:
    return in.dictionary();
  case Float:
  case Integer:
    return in.scalar();
  case String:
    return in.string();
  case Tensor:
    return in.tensor(/*mostDenseBytes=*/1 << 16);
  case TypeValue:
    return TypeAttr::get(in.type());
  case AxisRef: {
    auto name = dyn_cast_if_present<StringAttr>(in.attribute());
    Attribute part = in.number() != 0 ? in.attribute() : nullptr;
    return name ? AxisRefAttr::get(in.context, name, part) : nullptr;
  }
  case MeshAxes: {
    Attribute mesh = in.attribute();
    auto axes = dyn_cast_if_present<ArrayAttr>(in.attribute());
    if (auto name = dyn_cast_if_present<StringAttr>(mesh))
      mesh = FlatSymbolRefAttr::get(name);
    return mesh && axes ? MeshAxesAttr::get(in.context, mesh, axes) : nullptr;
  }
  default:
    for (auto [known, name, cases] : enumerations)
      if (code == known)
        return decodeEnumeration(in, name, cases);
    return ending(in); // Accuracies, aliases and bounds change no value here.
  }
}

Attribute decodeMesh(Cursor &in) {
  ArrayAttr axes = in.array();
  SmallVector<StringAttr> names;
  SmallVector<int64_t> sizes, devices = in.integers();
  for (Attribute axis : axes) {
    auto pair = dyn_cast<ArrayAttr>(axis);
    if (!pair || pair.size() != 2 || !isa<StringAttr>(pair[0]) || !isa<IntegerAttr>(pair[1]))
      return {};
    names.push_back(cast<StringAttr>(pair[0]));
    sizes.push_back(cast<IntegerAttr>(pair[1]).getValue().getLimitedValue());
  }
  return sdy::MeshAttr::getChecked(in.invalid(), in.context, ArrayRef(names), ArrayRef(sizes),
                                   ArrayRef(devices));
}

/// An axis is its name, and the axes of a dimension are a list. Each may end with more than that.
Attribute decodeShardy(Cursor &in, uint64_t code) {
  MLIRContext *context = in.context;
  switch (code) {
  case ManualAxes:
  case DimensionSharding:
  case Shardings:
  case UnreducedShardings:
    return ending(in, in.array());
  case MeshAxis:
    return ArrayAttr::get(
        context, {in.string(), IntegerAttr::get(IntegerType::get(context, 64), in.integer())});
  case Mesh:
    return decodeMesh(in);
  case Axis: {
    StringAttr name = in.string();
    bool isPart = in.flagged().second;
    return isPart ? StringAttr::get(context, name.getValue() + sdy::partOfAxis) : name;
  }
  case Sharding:
  case UnreducedSharding:
  case OtherwiseUnreducedSharding: {
    Attribute mesh = in.attribute();
    auto dims = llvm::map_to_vector(in.array(), llvm::DynCastTo<ArrayAttr>);
    in.array(); // The axes that are said to be replicated.
    ArrayAttr unreduced = code == Sharding ? ArrayAttr::get(context, {}) : in.array();
    if (llvm::is_contained(dims, nullptr))
      return {};
    return ending(in, sdy::ShardingAttr::get(context, mesh, dims, unreduced));
  }
  default:
    return ending(in);
  }
}

} // namespace

const std::array<bytecode::Encoding, 2> portableEncodings{{
    {"vhlo", decodeType, decodeAttribute},
    {"sdy", [](Cursor &, uint64_t) { return Type(); }, decodeShardy},
}};

} // namespace tenon::stablehlo

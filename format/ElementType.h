// What the compiler and the runtime both know about each element type.
#pragma once

#include "format/element_type_generated.h"

#include <array>
#include <string_view>

namespace tenon {

using fb::ElementType;

/// The letters are those of the `types` column in elementwise.toml.
enum class TypeClass : char {
  Bool = 'b',
  Signed = 's',
  Unsigned = 'u',
  Float = 'f',
  Complex = 'c'
};

/// Which encodings of a float are not numbers.
enum class NonFinite : uint8_t {
  None,
  Ieee,
  NanAllOnes,      // No infinities.
  NanNegativeZero, // No infinities and no -0.
};

struct ElementInfo {
  std::string_view name;  // As MLIR spells it.
  std::string_view numpy; // As NumPy and ml_dtypes spell it.
  TypeClass typeClass;
  int bits;
  int exponentBits = 0;
  int mantissaBits = 0;
  int bias = 0;
  NonFinite nonFinite = NonFinite::None;

  constexpr int bytes() const { return (bits + 7) / 8; }
  constexpr bool isFloat() const { return typeClass == TypeClass::Float; }
  constexpr bool isComplex() const { return typeClass == TypeClass::Complex; }
  constexpr bool isSigned() const { return typeClass == TypeClass::Signed; }
  constexpr bool isBool() const { return typeClass == TypeClass::Bool; }
};

/// Indexed by ElementType.
inline constexpr auto elementTypes = [] {
  using enum TypeClass;
  using enum NonFinite;
  return std::to_array<ElementInfo>({
      {"i1", "bool", Bool, 1},
      {"i2", "int2", Signed, 2},
      {"i4", "int4", Signed, 4},
      {"i8", "int8", Signed, 8},
      {"i16", "int16", Signed, 16},
      {"i32", "int32", Signed, 32},
      {"i64", "int64", Signed, 64},
      {"ui2", "uint2", Unsigned, 2},
      {"ui4", "uint4", Unsigned, 4},
      {"ui8", "uint8", Unsigned, 8},
      {"ui16", "uint16", Unsigned, 16},
      {"ui32", "uint32", Unsigned, 32},
      {"ui64", "uint64", Unsigned, 64},
      {"f4E2M1FN", "float4_e2m1fn", Float, 4, 2, 1, 1, None},
      {"f6E2M3FN", "float6_e2m3fn", Float, 6, 2, 3, 1, None},
      {"f6E3M2FN", "float6_e3m2fn", Float, 6, 3, 2, 3, None},
      {"f8E3M4", "float8_e3m4", Float, 8, 3, 4, 3, Ieee},
      {"f8E4M3", "float8_e4m3", Float, 8, 4, 3, 7, Ieee},
      {"f8E4M3FN", "float8_e4m3fn", Float, 8, 4, 3, 7, NanAllOnes},
      {"f8E4M3FNUZ", "float8_e4m3fnuz", Float, 8, 4, 3, 8, NanNegativeZero},
      {"f8E4M3B11FNUZ", "float8_e4m3b11fnuz", Float, 8, 4, 3, 11, NanNegativeZero},
      {"f8E5M2", "float8_e5m2", Float, 8, 5, 2, 15, Ieee},
      {"f8E5M2FNUZ", "float8_e5m2fnuz", Float, 8, 5, 2, 16, NanNegativeZero},
      {"f8E8M0FNU", "float8_e8m0fnu", Float, 8, 8, 0, 127, NanAllOnes}, // No sign and no zero.
      {"bf16", "bfloat16", Float, 16, 8, 7, 127, Ieee},
      {"f16", "float16", Float, 16, 5, 10, 15, Ieee},
      {"f32", "float32", Float, 32, 8, 23, 127, Ieee},
      {"f64", "float64", Float, 64, 11, 52, 1023, Ieee},
      {"complex<f32>", "complex64", Complex, 64},
      {"complex<f64>", "complex128", Complex, 128},
  });
}();
static_assert(elementTypes.size() == static_cast<size_t>(ElementType::MAX) + 1);

constexpr const ElementInfo &info(ElementType type) {
  return elementTypes[static_cast<size_t>(type)];
}

} // namespace tenon

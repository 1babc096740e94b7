// How a function of wide scalars becomes an elementwise op. Each family is a list of `define`s.
#pragma once

#include "format/Elementwise.h"
#include "runtime/ops/Arithmetic.h"
#include "runtime/ops/Ops.h"

#include <algorithm>

namespace tenon::runtime {

/// Enough range and digits for the squares and differences in complex formulas.
using Extended = std::complex<long double>;

/// A last parameter for the functions that depend on the width of an integer.
struct Width {
  int bits;

  /// The value's own bits, without the extension of its sign.
  uint64_t trim(uint64_t value) const { return value << (64 - bits) >> (64 - bits); }
  int64_t extend(uint64_t value) const { return int64_t(value << (64 - bits)) >> (64 - bits); }
};

/// Computes `count` results from widened `operands` of `type`, and narrows them.
using ChunkFunction = void (*)(ElementType type, Chunk *operands, int64_t count,
                               ElementType resultType, void *results);

struct EltwiseDefinition {
  EltwiseOpType kind;
  ChunkFunction function;
};

template <class Function, class Wide, size_t... operand>
void applyToChunk(Chunk *operands, int64_t count, Width width, ElementType resultType,
                  void *results, std::index_sequence<operand...>) {
  auto call = [width](auto... values) {
    if constexpr (std::invocable<Function, decltype(values)..., Width>)
      return Function()(values..., width);
    else
      return Function()(values...);
  };
  using Returned = decltype(call(*operands[operand].as<Wide>()...));
  using Result =
      std::conditional_t<Integer<Returned> && !std::same_as<Returned, int64_t>, uint64_t, Returned>;
  Chunk computed;
  for (int64_t i = 0; i < count; ++i)
    computed.as<Result>()[i] = call(operands[operand].as<Wide>()[i]...);
  narrow(computed.as<Result>(), count, resultType, results);
}

/// `Function` is compiled for the wide types that the op's row in elementwise.toml allows. Its
/// `arity` counts the op's operands and then its parameters.
template <EltwiseOpType kind, size_t arity = info(kind).arity, class Function>
constexpr EltwiseDefinition define(Function) {
  return {kind, [](ElementType type, Chunk *operands, int64_t count, ElementType resultType,
                   void *results) {
            withWideType(type, [&]<class Wide>(Wide) {
              constexpr ElementType typical = std::same_as<Wide, int64_t>  ? ElementType::I64
                                              : std::same_as<Wide, double> ? ElementType::F64
                                              : Integer<Wide>              ? ElementType::U64
                                                                           : ElementType::C128;
              if constexpr (info(kind).accepts(typical) ||
                            (typical == ElementType::U64 && info(kind).accepts(ElementType::Bool)))
                applyToChunk<Function, Wide>(operands, count, {info(type).bits}, resultType,
                                             results, std::make_index_sequence<arity>());
            });
          }};
}

using EltwiseDefinitions = std::span<const EltwiseDefinition>;
extern const EltwiseDefinitions unaryOps, unaryCompositeOps, binaryOps, binaryCompositeOps,
    ternaryOps;

/// These need no function of numbers, and Eltwise.cpp runs them.
constexpr bool onlyMovesBits(EltwiseOpType kind) {
  return kind == EltwiseOpType::Where || kind == EltwiseOpType::BitcastConvert;
}

/// A template, so that the compiler's message shows `kind`.
template <EltwiseOpType kind, EltwiseFamily family, const auto &definitions>
constexpr void requireDefinition() {
  constexpr auto defined = std::ranges::count(definitions, kind, &EltwiseDefinition::kind);
  constexpr bool belongs = info(kind).family == family && !onlyMovesBits(kind);
  static_assert(defined == (belongs ? 1 : 0),
                "each op of format/elementwise.toml needs one `define`, in its family's file");
}

/// Gives `definitions`. The build fails unless they are exactly the rows of `family`.
template <EltwiseFamily family, const auto &definitions>
constexpr EltwiseDefinitions wholeFamily() {
  []<size_t... row>(std::index_sequence<row...>) {
    (requireDefinition<eltwiseOps[row].kind, family, definitions>(), ...);
  }(std::make_index_sequence<eltwiseOps.size()>());
  return definitions;
}

/// `parameters` are elements of the operands' type.
Routine prepareEltwise(EltwiseOpType kind, const Signature &signature,
                       const std::vector<fb::Scalar> &parameters = {});

} // namespace tenon::runtime

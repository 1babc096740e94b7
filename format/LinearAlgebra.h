// The operands of each op in linear_algebra.fbs, for the compiler and the runtime to check alike.
#pragma once

#include "format/ElementType.h"
#include "format/linear_algebra_generated.h"

#include <map>
#include <optional>

namespace tenon {

using fb::LinearAlgebraOpType;

/// Each operand is a capital for its element type and a letter for each dimension.
///   T f64 or complex<f64>, the same throughout    R f64    C complex<f64>    I i32
///   Z either complex type, the same throughout    F the type of its parts
///   b the batch    k the lesser of m and n    l one less than n    h the half of a spectrum of n
///   others any size
struct LinearAlgebraSignature {
  std::vector<std::string_view> inputs, results;
};

inline const LinearAlgebraSignature &signatureOf(LinearAlgebraOpType kind) {
  using enum LinearAlgebraOpType;
  static const std::map<LinearAlgebraOpType, LinearAlgebraSignature> signatures{
      {Fft, {{"Cbn"}, {"Cbn"}}},
      {InverseFft, {{"Cbn"}, {"Cbn"}}},
      {TriangularSolve, {{"Tbmm", "Tbmn"}, {"Tbmn"}}},
      {TridiagonalSolve, {{"Tbm", "Tbm", "Tbm", "Tbmn"}, {"Tbmn", "Ib"}}},
      {Cholesky, {{"Tbnn"}, {"Tbnn", "Ib"}}},
      {Lu, {{"Tbmn"}, {"Tbmn", "Ibk", "Ibm", "Ib"}}},
      {Qr, {{"Tbmn"}, {"Tbmn", "Tbk"}}},
      {PivotedQr, {{"Tbmn", "Ibn"}, {"Tbmn", "Ibn", "Tbk"}}},
      {MultiplyByQ, {{"Tbmn", "Tbj", "Tbmp"}, {"Tbmp"}}},
      {MultiplyByAdjointQ, {{"Tbmn", "Tbj", "Tbmp"}, {"Tbmp"}}},
      {Hessenberg, {{"Tbnn"}, {"Tbnn", "Tbl"}}},
      {Tridiagonal, {{"Tbnn"}, {"Tbnn", "Rbn", "Rbl", "Tbl"}}},
      {Eigh, {{"Tbnn"}, {"Tbnn", "Rbn", "Ib"}}},
      {Eig, {{"Tbnn"}, {"Cbn", "Cbnn", "Cbnn", "Ib"}}},
      {Schur, {{"Tbnn"}, {"Tbnn", "Tbnn", "Cbn", "Ib"}}},
      {Svd, {{"Tbmn"}, {"Tbmu", "Rbk", "Tbvn", "Ib"}}},
      {SingularValues, {{"Tbmn"}, {"Rbk", "Ib"}}},
      {AxisFft, {{"Zbnp"}, {"Zbnp"}}},
      {InverseAxisFft, {{"Zbnp"}, {"Zbnp"}}},
      {RealFft, {{"Fbnp"}, {"Zbhp"}}},
      {InverseRealFft, {{"Zbhp"}, {"Fbnp"}}},
      {Eigenvalues, {{"Tbnn"}, {"Cbn", "Ib"}}},
  };
  return signatures.at(kind);
}

inline std::optional<LinearAlgebraOpType> findLinearAlgebraOp(std::string_view name) {
  for (LinearAlgebraOpType kind : fb::EnumValuesLinearAlgebraOpType())
    if (name == fb::EnumNameLinearAlgebraOpType(kind))
      return kind;
  return std::nullopt;
}

/// How much of a real signal's spectrum is not the mirror image of the rest.
constexpr int64_t halfSpectrum(int64_t length) { return length == 0 ? 0 : length / 2 + 1; }

/// What the letters stand for in one op. Each takes its value from the first operand that has it.
class LinearAlgebraLetters {
public:
  bool match(std::string_view operand, ElementType element, const std::vector<int64_t> &shape) {
    if (operand[0] == 'T' && (element == ElementType::F64 || element == ElementType::C128))
      elements.try_emplace('T', element);
    if (operand[0] == 'Z' || operand[0] == 'F') {
      bool isSingle = element == ElementType::F32 || element == ElementType::C64;
      elements.try_emplace('Z', isSingle ? ElementType::C64 : ElementType::C128);
      elements.try_emplace('F', isSingle ? ElementType::F32 : ElementType::F64);
    }
    if (!elements.contains(operand[0]) || shape.size() != operand.size() - 1)
      return false;
    for (size_t dim = 0; dim < shape.size(); ++dim)
      sizes.try_emplace(operand[1 + dim], shape[dim]);
    if (sizes.contains('n')) {
      sizes.try_emplace('l', std::max<int64_t>(sizes['n'] - 1, 0));
      int64_t half = halfSpectrum(sizes['n']);
      if (sizes.try_emplace('h', half).first->second != half)
        return false;
      if (sizes.contains('m'))
        sizes.try_emplace('k', std::min(sizes['m'], sizes['n']));
    }
    return element == elementOf(operand) && shape == shapeOf(operand);
  }

  ElementType elementOf(std::string_view operand) const { return elements.at(operand[0]); }

  std::vector<int64_t> shapeOf(std::string_view operand) const {
    std::vector<int64_t> shape;
    for (char letter : operand.substr(1))
      shape.push_back(sizes.at(letter));
    return shape;
  }

  std::map<char, int64_t> sizes;

private:
  std::map<char, ElementType> elements{
      {'R', ElementType::F64}, {'C', ElementType::C128}, {'I', ElementType::I32}};
};

} // namespace tenon

#include "compiler/program/write/Formulas.h"

#include "compiler/program/ir/Ops.h"

using namespace mlir;
using flatbuffers::Offset;

namespace tenon {

Formulas::Formulas(func::FuncOp entry) : entry(entry) {
  if (!entry->getParentOp()->hasAttr(SymbolsAttr::name))
    return;
  const Symbols &symbols = Symbols::of(entry.getContext());
  dimensions = symbols.openDimensions;
  constraints = symbols.constraints();
  for (auto [position, dimension] : llvm::enumerate(dimensions))
    atoms[dimension.symbol] = position;
}

Formulas::Value Formulas::append(fb::FormulaKind kind, int64_t lhs, int64_t rhs) {
  int64_t next = dimensions.size() + formulas.size();
  auto [known, isNew] = positions.try_emplace({kind, lhs, rhs}, next);
  if (isNew)
    formulas.emplace_back(lhs, rhs, kind);
  return {this, known->second};
}

Formulas::Value Formulas::valueOf(Size size) {
  base::require(!size.isUnknown(), "the arithmetic on a size overflows");
  return evaluateTerms<Value>(
      size, [&](int64_t number) { return constant(number); },
      [&](Atom &atom) { return valueOf(atom); });
}

Formulas::Value Formulas::valueOf(Atom &atom) {
  if (auto known = atoms.find(&atom); known != atoms.end())
    return {this, known->second};
  if (atom.kind == Atom::Kind::Symbol)
    base::fail("the symbol ", atom.name, " is no dimension of an input");
  Value lhs = valueOf(atom.lhs);
  Value rhs = valueOf(atom.rhs);
  bool isQuotient = atom.kind == Atom::Kind::Quotient;
  Value value = append(isQuotient ? fb::FormulaKind::Quotient : fb::FormulaKind::Minimum, lhs, rhs);
  atoms[&atom] = value.position;
  return value;
}

StoredSize Formulas::store(Size size) {
  return size.isStatic() && surely(size >= 0) ? size.staticValue() : ~valueOf(size).position;
}

std::vector<StoredSize> Formulas::store(const Shape &shape) {
  std::vector<StoredSize> stored;
  for (Size size : shape)
    stored.push_back(store(size));
  return stored;
}

StoredSize Formulas::add(StoredSize lhs, StoredSize rhs) {
  if ((lhs >= 0 && rhs >= 0) || lhs == 0 || rhs == 0)
    return lhs + rhs;
  Value first = load(lhs);
  return ~(first + load(rhs)).position;
}

StoredSize Formulas::maximum(StoredSize lhs, StoredSize rhs) {
  if (lhs >= 0 && rhs >= 0)
    return std::max(lhs, rhs);
  if (lhs == 0 || lhs == rhs)
    return rhs;
  Value first = load(lhs);
  return ~append(fb::FormulaKind::Maximum, first, load(rhs)).position;
}

Formulas::List<Offset<fb::Symbol>>
Formulas::writeSymbols(flatbuffers::FlatBufferBuilder &out) const {
  if (dimensions.empty())
    return 0;
  // Weights had positions among the arguments too.
  func::FuncOp function = entry;
  DenseMap<int64_t, uint32_t> inputs;
  for (unsigned index : llvm::seq(function.getNumArguments())) {
    auto position = function.getArgAttrOfType<IntegerAttr>(index, program::positionAttr);
    inputs[position ? position.getValue().getLimitedValue(INT32_MAX) : index] = index;
  }
  std::vector<Offset<fb::Symbol>> symbols;
  for (auto [symbol, argument, dim] : dimensions)
    symbols.push_back(
        fb::CreateSymbolDirect(out, symbol->name.c_str(), inputs.lookup(argument), dim));
  return out.CreateVector(symbols);
}

Formulas::List<Offset<fb::Constraint>>
Formulas::writeConstraints(flatbuffers::FlatBufferBuilder &out) {
  std::vector<Offset<fb::Constraint>> written;
  for (const Constraint &constraint : constraints) {
    // A later stage checks what depends on a size that is yet to be computed.
    auto isKnown = [&](Atom *symbol) { return atoms.contains(symbol); };
    if (!llvm::all_of(computedSymbolsOf(constraint.margin), isKnown))
      continue;
    std::vector<uint32_t> shown;
    for (Size size : constraint.shown)
      shown.push_back(valueOf(size).position);
    written.push_back(
        fb::CreateConstraintDirect(out, valueOf(constraint.margin).position, constraint.isEquation,
                                   constraint.describe().c_str(), &shown, constraint.isAssumption));
  }
  return written.empty() ? 0 : out.CreateVector(written);
}

Formulas::List<const fb::Formula *>
Formulas::writeFormulas(flatbuffers::FlatBufferBuilder &out) const {
  return formulas.empty() ? 0 : out.CreateVectorOfStructs(formulas);
}

} // namespace tenon

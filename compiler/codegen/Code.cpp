#include "compiler/codegen/Code.h"

#include "compiler/support/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include "compiler/support/Types.h"
#include "compiler/support/sizes/Symbols.h"

using namespace mlir;

namespace tenon::codegen {

static Exprs withoutResults(function_ref<void()> branch) {
  if (branch)
    branch();
  return {};
}

Code::Code(Block *entry, Location location, const TargetOps &targetOps)
    : ImplicitLocOpBuilder(location, entry, entry->end()), targetOps(targetOps), entry(entry) {}

Expr Code::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    known = arith::ConstantOp::create(*this, value);
  }
  return {*this, known};
}

Expr Code::constant(Type type, const APInt &bits) {
  TypedAttr scalar = scalarOf(getElementTypeOrSelf(type), bits);
  if (auto vector = dyn_cast<VectorType>(type))
    return constant(cast<TypedAttr>(DenseElementsAttr::get(vector, scalar)));
  return constant(scalar);
}

Expr Code::laneNumbers(Type element, Lanes lanes) {
  VectorType type = vectorOf(element, lanes);
  SmallVector<Attribute> numbers;
  for (int64_t lane = 0; lane < type.getNumElements(); ++lane)
    numbers.push_back(getIntegerAttr(element, lane));
  return constant(cast<TypedAttr>(DenseElementsAttr::get(type, numbers)));
}

Expr Code::activeLanes(Lanes lanes) {
  VectorType type = vectorOf(getI1Type(), lanes);
  if (!lanes.count.isStatic())
    return laneNumbers(getI32Type(), lanes).lt(lanes.count);
  SmallVector<bool> active(lanes.count.staticValue(), true);
  active.resize(type.getNumElements(), false);
  return constant(cast<TypedAttr>(DenseElementsAttr::get(type, ArrayRef(active))));
}

Size Code::toSize(Expr value, ArrayRef<Size> limits) {
  Symbols &symbols = Symbols::of(getContext());
  Atom &symbol = symbols.addSymbol("count", limits.front().typical());
  sizes.bind(symbol, value);
  symbols.assume(symbol.asSize() >= 1);
  for (Size limit : limits)
    symbols.assume(symbol.asSize() <= limit);
  return symbol.asSize();
}

Exprs Code::choose(Claim claim, TypeRange types, function_ref<Exprs()> ifTrue,
                   function_ref<Exprs()> ifFalse) {
  auto assuming = [&](Claim side, function_ref<Exprs()> branch) {
    Symbols &symbols = Symbols::of(getContext());
    Symbols::Scope scope(symbols);
    symbols.assume(side);
    return branch();
  };
  if (surely(claim))
    return assuming(claim, ifTrue);
  if (surely(!claim))
    return assuming(!claim, ifFalse);
  return choose(
      size(claim.margin).ge(0), types, [&] { return assuming(claim, ifTrue); },
      [&] { return assuming(!claim, ifFalse); });
}

void Code::when(Claim claim, function_ref<void()> ifTrue, function_ref<void()> ifFalse) {
  choose(
      claim, {}, [&] { return withoutResults(ifTrue); }, [&] { return withoutResults(ifFalse); });
}

void Code::assumeNotEmpty(Value tensor) {
  for (Size size : shapeOf(tensor))
    Symbols::of(getContext()).assume(size >= 1);
}

VectorType Code::vectorOf(Type element, Lanes lanes) {
  return VectorType::get(llvm::PowerOf2Ceil(lanes.most), element);
}

Expr Code::splat(Expr scalar, Lanes lanes) {
  return {*this, vector::BroadcastOp::create(*this, vectorOf(scalar.type(), lanes), scalar.value)};
}

Expr Code::firstLane(Expr vector) {
  return {*this, vector::ExtractOp::create(*this, vector.value, int64_t{0})};
}

Expr Code::anyLane(Expr conditions) {
  return {*this, vector::ReductionOp::create(*this, vector::CombiningKind::OR, conditions.value)};
}

Expr Code::shuffle(Expr first, Expr second, int64_t count, function_ref<int64_t(int64_t)> source) {
  auto order = llvm::map_to_vector(llvm::seq(count), source);
  return {*this, createOrFold<vector::ShuffleOp>(first.value, second.value, order)};
}

Expr Code::sliceLanes(Expr vector, int64_t start, int64_t count) {
  return shuffle(vector, vector, count, [&](int64_t lane) { return start + lane; });
}

Expr Code::concatenate(ArrayRef<Expr> vectors) {
  if (vectors.size() == 1)
    return vectors[0];
  size_t half = vectors.size() / 2;
  Expr first = concatenate(vectors.take_front(half));
  Expr second = concatenate(vectors.drop_front(half));
  return shuffle(first, second, 2 * first.lanes(), std::identity());
}

Exprs Code::transpose(Exprs rows) {
  // Each round exchanges one bit of the row's number with that bit of the lane's. With bit 1, the
  // rows `a0 a1 a2 a3` and `b0 b1 b2 b3` become `a0 b0 a2 b2` and `a1 b1 a3 b3`.
  int64_t size = rows.size();
  for (int64_t bit = 1; bit < size; bit *= 2)
    for (int64_t row = 0; row < size; ++row) {
      if (row & bit)
        continue;
      Expr upper = rows[row];
      Expr lower = rows[row + bit];
      auto interleave = [&](int64_t laneBit) {
        return shuffle(upper, lower, size, [&](int64_t lane) {
          int64_t sourceLane = (lane & ~bit) | laneBit;
          return lane & bit ? size + sourceLane : sourceLane;
        });
      };
      rows[row] = interleave(0);
      rows[row + bit] = interleave(bit);
    }
  return rows;
}

Exprs Code::unless(Expr isRare, const Exprs &common, function_ref<Exprs()> rare) {
  auto mixed = [&] {
    Exprs values = rare();
    for (auto [value, usual] : llvm::zip_equal(values, common))
      value = isRare.select(value, usual);
    return values;
  };
  Expr isNeeded = isa<VectorType>(isRare.type()) ? anyLane(isRare) : isRare;
  SmallVector<Type> types = llvm::map_to_vector(common, [](Expr x) { return x.type(); });
  return choose(isNeeded, types, mixed, [&] { return common; });
}

Expr Code::unless(Expr isRare, Expr common, function_ref<Expr()> rare) {
  return unless(isRare, Exprs{common}, [&] { return Exprs{rare()}; }).front();
}

Exprs Code::wrap(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return Expr(*this, value); });
}

/// Without values, the op came with its terminator.
void Code::yield(const Exprs &values) {
  if (!values.empty())
    scf::YieldOp::create(*this, llvm::to_vector_of<Value>(values));
}

Exprs Code::loop(Expr begin, Expr end, const Exprs &initial,
                 function_ref<Exprs(Expr, const Exprs &)> body) {
  Expr step = integer(1);
  auto op = scf::ForOp::create(*this, begin.value, end.value, step.value,
                               llvm::to_vector_of<Value>(initial));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  Expr counter(*this, op.getInductionVar());
  yield(body(counter, wrap(op.getRegionIterArgs())));
  return wrap(op.getResults());
}

void Code::loop(Expr begin, Expr end, function_ref<void(Expr)> body) {
  loop(begin, end, {}, [&](Expr counter, const Exprs &) {
    body(counter);
    return Exprs();
  });
}

Exprs Code::choose(Expr condition, TypeRange types, function_ref<Exprs()> ifTrue,
                   function_ref<Exprs()> ifFalse) {
  auto op = scf::IfOp::create(*this, types, condition.value, /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  yield(ifTrue());
  setInsertionPointToStart(op.elseBlock());
  yield(ifFalse());
  return wrap(op.getResults());
}

void Code::when(Expr condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse) {
  choose(
      condition, {}, [&] { return withoutResults(ifTrue); },
      [&] { return withoutResults(ifFalse); });
}

} // namespace tenon::codegen

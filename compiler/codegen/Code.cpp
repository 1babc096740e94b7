#include "compiler/codegen/Code.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using Float = arith::CmpFPredicate;
using Integer = arith::CmpIPredicate;

namespace tenon::cpu {
namespace {

template <class FloatOp, class IntegerOp>
Expr either(const Expr &lhs, const Operand &rhs) {
  return lhs.isFloat() ? lhs.apply<FloatOp>(rhs) : lhs.apply<IntegerOp>(rhs);
}

Expr compare(const Expr &lhs, const Operand &other, Float onFloats, Integer onIntegers) {
  Code &code = *lhs.code;
  Value rhs = lhs.like(other);
  if (lhs.isFloat())
    return {code, arith::CmpFOp::create(code, onFloats, lhs.value, rhs)};
  return {code, arith::CmpIOp::create(code, onIntegers, lhs.value, rhs)};
}

} // namespace

Type Expr::element() const { return getElementTypeOrSelf(value); }

Type Expr::typeWith(Type element) const {
  auto vector = dyn_cast<VectorType>(type());
  return vector ? vector.clone(element) : element;
}

Expr Expr::like(const Operand &other) const {
  if (const auto *expr = std::get_if<Expr>(&other))
    return *expr;
  const auto *whole = std::get_if<int64_t>(&other);
  if (!isFloat())
    return code->constant(type(), APInt(64, *whole).sextOrTrunc(bits()));
  FloatAttr real = FloatAttr::get(element(), whole ? *whole : std::get<double>(other));
  return code->constant(type(), real.getValue().bitcastToAPInt());
}

Expr Expr::asBits() const { return fromBits(code->getIntegerType(bits())); }
Expr Expr::fromBits(Type element) const { return as<arith::BitcastOp>(element); }

Expr Expr::regroup(Type element) const {
  int64_t lanes =
      cast<VectorType>(type()).getNumElements() * bits() / element.getIntOrFloatBitWidth();
  return {*code, vector::BitCastOp::create(*code, VectorType::get(lanes, element), value)};
}

Expr Expr::resize(unsigned width, bool isSigned) const {
  Type element = code->getIntegerType(width);
  if (width < bits())
    return as<arith::TruncIOp>(element);
  return isSigned ? as<arith::ExtSIOp>(element) : as<arith::ExtUIOp>(element);
}

Expr Expr::operator+(const Operand &other) const {
  return either<arith::AddFOp, arith::AddIOp>(*this, other);
}
Expr Expr::operator-(const Operand &other) const {
  return either<arith::SubFOp, arith::SubIOp>(*this, other);
}
Expr Expr::operator*(const Operand &other) const {
  return either<arith::MulFOp, arith::MulIOp>(*this, other);
}
Expr Expr::operator/(const Operand &other) const {
  return either<arith::DivFOp, arith::DivSIOp>(*this, other);
}
Expr Expr::operator&(const Operand &other) const { return apply<arith::AndIOp>(other); }
Expr Expr::operator|(const Operand &other) const { return apply<arith::OrIOp>(other); }
Expr Expr::operator^(const Operand &other) const { return apply<arith::XOrIOp>(other); }
Expr Expr::operator<<(const Operand &other) const { return apply<arith::ShLIOp>(other); }
Expr Expr::operator>>(const Operand &other) const { return apply<arith::ShRUIOp>(other); }
Expr Expr::operator-() const { return isFloat() ? apply<arith::NegFOp>() : like(0) - *this; }
Expr Expr::operator~() const { return *this ^ -1; }

Expr Expr::eq(const Operand &other) const { return compare(*this, other, Float::OEQ, Integer::eq); }
Expr Expr::ne(const Operand &other) const { return compare(*this, other, Float::UNE, Integer::ne); }
Expr Expr::lt(const Operand &other) const {
  return compare(*this, other, Float::OLT, Integer::slt);
}
Expr Expr::le(const Operand &other) const {
  return compare(*this, other, Float::OLE, Integer::sle);
}
Expr Expr::gt(const Operand &other) const { return like(other).lt(*this); }
Expr Expr::ge(const Operand &other) const { return like(other).le(*this); }
Expr Expr::below(const Operand &other) const {
  return compare(*this, other, Float::OLT, Integer::ult);
}

Expr Expr::select(const Operand &ifTrue, const Operand &ifFalse) const {
  const Expr &model = std::get<Expr>(std::holds_alternative<Expr>(ifTrue) ? ifTrue : ifFalse);
  Expr first = model.like(ifTrue), second = model.like(ifFalse);
  return apply<arith::SelectOp>(first, second);
}

Expr Expr::atLeast(const Operand &bound) const { return lt(bound).select(bound, *this); }
Expr Expr::atMost(const Operand &bound) const { return gt(bound).select(bound, *this); }
Expr Expr::abs() const { return isFloat() ? apply<math::AbsFOp>() : apply<math::AbsIOp>(); }
Expr Expr::fma(const Operand &factor, const Operand &addend) const {
  return apply<math::FmaOp>(factor, addend);
}

Code::Code(Block *entry, Location location, const Target &target)
    : ImplicitLocOpBuilder(location, entry, entry->end()), target(target), entry(entry) {}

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
  Type element = getElementTypeOrSelf(type);
  auto real = dyn_cast<FloatType>(element);
  TypedAttr scalar = real ? TypedAttr(getFloatAttr(real, APFloat(real.getFloatSemantics(), bits)))
                          : TypedAttr(getIntegerAttr(element, bits));
  auto vector = dyn_cast<VectorType>(type);
  return constant(vector ? cast<TypedAttr>(DenseElementsAttr::get(vector, scalar)) : scalar);
}

VectorType Code::vectorOf(Type element, int lanes) {
  return VectorType::get(llvm::PowerOf2Ceil(lanes), element);
}

Expr Code::splat(Expr scalar, int lanes) {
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

Exprs Code::transpose(Exprs rows) {
  // Each round exchanges one bit of the row's number with that of the lane's.
  int64_t size = rows.size();
  for (int64_t bit = 1; bit < size; bit *= 2)
    for (int64_t row = 0; row < size; row = (row + bit + 1) & ~bit) {
      Expr upper = rows[row], lower = rows[row + bit];
      for (int64_t half : {int64_t{0}, bit})
        rows[row + half] = shuffle(upper, lower, size, [&](int64_t lane) {
          return (lane & bit ? size : 0) + (lane & ~bit) + half;
        });
    }
  return rows;
}

Expr Code::concatenate(ArrayRef<Expr> vectors) {
  if (vectors.size() == 1)
    return vectors[0];
  size_t half = vectors.size() / 2;
  Expr first = concatenate(vectors.take_front(half)),
       second = concatenate(vectors.drop_front(half));
  return shuffle(first, second, 2 * first.lanes(), std::identity());
}

Expr Code::inVectorsOf(int lanes, ArrayRef<Expr> operands,
                       function_ref<Expr(const Exprs &)> instruction) {
  int64_t given = operands[0].lanes();
  Exprs results;
  for (int64_t start = 0; start < given; start += lanes)
    results.push_back(instruction(llvm::map_to_vector(operands, [&](Expr x) {
      return shuffle(x, x, lanes, [&](int64_t lane) { return (start + lane) % given; });
    })));
  Expr all = concatenate(results);
  return shuffle(all, all, given, std::identity());
}

Expr Code::callIntrinsic(const Twine &name, Type type, ArrayRef<Expr> operands) {
  return {*this, LLVM::CallIntrinsicOp::create(*this, type, getStringAttr(name),
                                               llvm::to_vector_of<Value>(operands))
                     .getResult(0)};
}

Expr Code::laneNumbers(Type element, int lanes) {
  VectorType type = vectorOf(element, lanes);
  SmallVector<Attribute> numbers;
  for (int64_t lane = 0; lane < type.getNumElements(); ++lane)
    numbers.push_back(getIntegerAttr(element, lane));
  return constant(cast<TypedAttr>(DenseElementsAttr::get(type, numbers)));
}

Expr Code::activeLanes(int lanes) {
  VectorType type = vectorOf(getI1Type(), lanes);
  SmallVector<bool> active(lanes, true);
  active.resize(type.getNumElements(), false);
  return constant(cast<TypedAttr>(DenseElementsAttr::get(type, ArrayRef(active))));
}

Exprs Code::wrap(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return Expr(*this, value); });
}

/// Without values, the op came with its terminator.
void Code::yield(const Exprs &values) {
  if (!values.empty())
    scf::YieldOp::create(*this, llvm::to_vector_of<Value>(values));
}

Exprs Code::loop(Expr begin, Expr end, const Exprs &carried,
                 function_ref<Exprs(Expr, const Exprs &)> body) {
  auto op = scf::ForOp::create(*this, begin.value, end.value, integer(1).value,
                               llvm::to_vector_of<Value>(carried));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  yield(body({*this, op.getInductionVar()}, wrap(op.getRegionIterArgs())));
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
  auto run = [](function_ref<void()> branch) {
    if (branch)
      branch();
    return Exprs();
  };
  choose(condition, {}, [&] { return run(ifTrue); }, [&] { return run(ifFalse); });
}

Expr Code::callLibm(StringRef name, ArrayRef<Expr> operands) {
  if (!isa<VectorType>(operands[0].type())) {
    std::string op = name == "fmod"  ? "arith.remf"
                     : name == "pow" ? "math.powf"
                                     : "math." + name.str();
    OperationState state(getLoc(), op, llvm::to_vector_of<Value>(operands), getF64Type());
    return {*this, OpBuilder::create(state)->getResult(0)};
  }
  auto module = entry->getParentOp()->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(module.getBody());
    SmallVector<Type> parameters(operands.size(), getF64Type());
    callee = LLVM::LLVMFuncOp::create(*this, name,
                                      LLVM::LLVMFunctionType::get(getF64Type(), parameters));
  }
  auto call = [&](Expr lane, const Exprs &results) -> Exprs {
    auto arguments = llvm::map_to_vector(operands, [&](Expr operand) -> Value {
      return LLVM::ExtractElementOp::create(*this, operand.value, lane.value);
    });
    Value result = LLVM::CallOp::create(*this, callee, arguments).getResult();
    return {{*this, LLVM::InsertElementOp::create(*this, results[0].value, result, lane.value)}};
  };
  int64_t lanes = cast<VectorType>(operands[0].type()).getNumElements();
  return loop(integer(0), integer(lanes), {operands[0]}, call)[0];
}

} // namespace tenon::cpu

#include "compiler/targets/cpu/emit/Instructions.h"

#include "compiler/codegen/Scalar.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Of 32 bits each.
constexpr int sseLanes = 4, avx512Lanes = 16;

Expr callIntrinsic(const Twine &name, Type type, ArrayRef<Expr> operands) {
  Code &code = *operands.front().code;
  auto call = LLVM::CallIntrinsicOp::create(code, type, code.getStringAttr(name),
                                            llvm::to_vector_of<Value>(operands));
  return {code, call.getResult(0)};
}

/// Applies `instruction`, which takes vectors of exactly `lanes`, to operands of any one length.
/// Longer ones are cut up, and shorter ones are repeated.
Expr inVectorsOf(int lanes, ArrayRef<Expr> operands,
                 function_ref<Expr(const Exprs &)> instruction) {
  Code &code = *operands.front().code;
  int64_t given = operands.front().lanes();
  Exprs results;
  for (int64_t start = 0; start < given; start += lanes) {
    Exprs slices = llvm::map_to_vector(operands, [&](Expr x) {
      return code.shuffle(x, x, lanes, [&](int64_t lane) { return (start + lane) % given; });
    });
    results.push_back(instruction(slices));
  }
  return code.sliceLanes(code.concatenate(results), 0, given);
}

LLVM::LLVMFuncOp declareLibm(Code &code, StringRef name, size_t arity) {
  auto module = code.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (auto declared = module.lookupSymbol<LLVM::LLVMFuncOp>(name))
    return declared;
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointToStart(module.getBody());
  Type f64 = code.getF64Type();
  auto type = LLVM::LLVMFunctionType::get(f64, SmallVector<Type>(arity, f64));
  return LLVM::LLVMFuncOp::create(code, name, type);
}

Expr callLibmOnEachLane(StringRef name, ArrayRef<Expr> operands) {
  Expr first = operands.front();
  Code &code = *first.code;
  LLVM::LLVMFuncOp callee = declareLibm(code, name, operands.size());
  auto replaceLane = [&](Expr lane, const Exprs &results) {
    auto arguments = llvm::map_to_vector(operands, [&](Expr operand) -> Value {
      return LLVM::ExtractElementOp::create(code, operand.value, lane.value);
    });
    Value result = LLVM::CallOp::create(code, callee, arguments).getResult();
    Value updated = LLVM::InsertElementOp::create(code, results[0].value, result, lane.value);
    return code.wrap(updated);
  };
  return code.loop(code.integer(0), code.integer(first.lanes()), {first}, replaceLane)[0];
}

Expr ldexpByAvx512(Expr value, Expr exponent) {
  Code &code = *value.code;
  Expr everyLane = code.constant(code.getI16IntegerAttr(-1));
  Expr currentRounding = code.constant(code.getI32IntegerAttr(4));
  return inVectorsOf(avx512Lanes, {value, exponent}, [&](const Exprs &slices) {
    Expr values = slices[0], exponents = slices[1];
    return callIntrinsic("llvm.x86.avx512.mask.scalef.ps.512", values.type(),
                         {values, exponents, /*ifMasked=*/values, everyLane, currentRounding});
  });
}

/// The table fills two registers, from which one instruction picks each lane's entry.
Expr lookUpByAvx512(ArrayRef<float> table, Expr index) {
  static_assert(TargetOps::lookUpSize == 2 * avx512Lanes);
  Code &code = *index.code;
  VectorType type = code.vectorOf(code.getF32Type(), avx512Lanes);
  auto inRegister = [&](ArrayRef<float> entries) {
    return code.constant(cast<TypedAttr>(DenseElementsAttr::get(type, entries)));
  };
  Expr low = inRegister(table.take_front(avx512Lanes));
  Expr high = inRegister(table.drop_front(avx512Lanes));
  return inVectorsOf(avx512Lanes, index, [&](const Exprs &indices) {
    return callIntrinsic("llvm.x86.avx512.vpermi2var.ps.512", type, {low, indices[0], high});
  });
}

/// Without its width in bits.
StringRef narrowProductIntrinsic(Expr sum, Expr factors) {
  if (sum.isFloat())
    return "llvm.x86.avx512bf16.dpbf16ps.";
  return factors.bits() == 8 ? "llvm.x86.avx512.vpdpbusd." : "llvm.x86.avx512.vpdpwssd.";
}

} // namespace

TargetOps targetOpsOf(const Target &target) {
  TargetOps ops{.callLibm = callLibmOnEachLane, .convertsF16 = target.has("f16c")};
  if (target.has("avx512vl")) {
    ops.ldexp = ldexpByAvx512;
    ops.lookUp = lookUpByAvx512;
  }
  return ops;
}

Expr multiplyAdd(Type element, Expr lhs, Expr rhs, Expr sum, Size terms) {
  // So few products hide behind the store of their sum, and unfused they round as the library's do.
  constexpr int64_t fewTerms = 4;
  if (sum.isFloat() && possibly(terms > fewTerms))
    return lhs.apply<vector::FMAOp>(rhs, sum);
  Expr product = scalarBody(EltwiseOpType::Multiply, element, {lhs, rhs});
  return scalarBody(EltwiseOpType::Add, element, {product, sum});
}

Expr addNarrowProducts(const Target &target, Expr sum, Expr lhs, Expr rhs) {
  Code &code = *sum.code;
  Type factor = sum.isFloat() ? Type(code.getBF16Type()) : lhs.element();
  int lanes = std::clamp<int>(sum.lanes(), sseLanes, target.lanes(32));
  std::string name = (narrowProductIntrinsic(sum, lhs) + Twine(32 * lanes)).str();
  // As words, the factors have as many lanes as the sum, and are cut up with it.
  Expr lhsWords = lhs.regroup(code.getI32Type());
  Expr rhsWords = rhs.regroup(code.getI32Type());
  return inVectorsOf(lanes, {sum, lhsWords, rhsWords}, [&](const Exprs &slices) {
    Expr sums = slices[0];
    Expr lhsFactors = slices[1].regroup(factor);
    Expr rhsFactors = slices[2].regroup(factor);
    return callIntrinsic(name, sums.type(), {sums, lhsFactors, rhsFactors});
  });
}

Expr addPairsInF32(Expr sum, Expr lhs, Expr rhs) {
  // A bf16 is the upper half of an f32.
  Type word = sum.code->getI32Type();
  auto first = [&](Expr pairs) { return (pairs.regroup(word) << 16).fromBits(sum.element()); };
  auto second = [&](Expr pairs) { return (pairs.regroup(word) & ~0xFFFF).fromBits(sum.element()); };
  Expr withFirst = first(lhs).fma(first(rhs), sum);
  return second(lhs).fma(second(rhs), withFirst);
}

} // namespace tenon::cpu

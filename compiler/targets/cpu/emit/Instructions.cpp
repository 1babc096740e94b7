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

LLVM::LLVMFuncOp declareLibm(Code &code, StringRef name, size_t arity, Type result) {
  auto module = code.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (auto declared = module.lookupSymbol<LLVM::LLVMFuncOp>(name))
    return declared;
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointToStart(module.getBody());
  auto type = LLVM::LLVMFunctionType::get(result, SmallVector<Type>(arity, code.getF64Type()));
  return LLVM::LLVMFuncOp::create(code, name, type);
}

/// Gives a vector for each part of the result, of which a complex one has two.
Exprs callOnEachLane(StringRef name, ArrayRef<Expr> operands, size_t parts) {
  Expr first = operands.front();
  Code &code = *first.code;
  Type f64 = code.getF64Type();
  // Both x86-64 and AArch64 pass and return a complex number as two doubles.
  Type pair = LLVM::LLVMStructType::getLiteral(code.getContext(), {f64, f64});
  LLVM::LLVMFuncOp callee = declareLibm(code, name, operands.size(), parts == 2 ? pair : f64);
  auto replaceLane = [&](Expr lane, Exprs results) {
    auto arguments = llvm::map_to_vector(operands, [&](Expr operand) -> Value {
      return LLVM::ExtractElementOp::create(code, operand.value, lane.value);
    });
    Value whole = LLVM::CallOp::create(code, callee, arguments).getResult();
    for (auto [number, result] : llvm::enumerate(results)) {
      Value part = parts == 2 ? LLVM::ExtractValueOp::create(code, whole, int64_t(number)) : whole;
      result = {code, LLVM::InsertElementOp::create(code, result.value, part, lane.value)};
    }
    return results;
  };
  return code.loop(code.integer(0), code.integer(first.lanes()), Exprs(parts, first), replaceLane);
}

Expr callLibmOnEachLane(StringRef name, ArrayRef<Expr> operands) {
  return callOnEachLane(name, operands, /*parts=*/1).front();
}

Exprs callComplexLibm(StringRef name, Expr real, Expr imag) {
  return callOnEachLane(name, {real, imag}, /*parts=*/2);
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

/// Applies an instruction of AVX2 to vectors of words, which it sees as elements of other widths.
Expr callAvx2(StringRef name, unsigned operandBits, unsigned resultBits, ArrayRef<Expr> words) {
  constexpr int avx2Bits = 256;
  Code &code = *words.front().code;
  return inVectorsOf(avx2Bits / 32, words, [&](const Exprs &slices) {
    Exprs operands = llvm::map_to_vector(
        slices, [&](Expr slice) { return slice.regroup(code.getIntegerType(operandBits)); });
    Type type = code.vectorOf(code.getIntegerType(resultBits), avx2Bits / resultBits);
    return callIntrinsic("llvm.x86.avx2." + name, type, operands).regroup(code.getI32Type());
  });
}

/// Two sums of i16 in each word. Each is of two products of an unsigned and a signed byte.
Expr multiplyBytePairs(Expr unsignedBytes, Expr signedBytes) {
  return callAvx2("pmadd.ub.sw", 8, 16, {unsignedBytes, signedBytes});
}

/// In each word, the sum of two products of i16.
Expr multiplyPairs(Expr lhs, Expr rhs) { return callAvx2("pmadd.wd", 16, 32, {lhs, rhs}); }

/// Gives `body` every `stride`th step. One row's are written out. Those of several rows are a loop,
/// since LLVM would order them by columns, and spill what the columns share.
Exprs forSteps(const IntegerTile &tile, int64_t stride, Exprs sums,
               function_ref<Exprs(const Index &step, Exprs)> body) {
  Code &code = *sums.front().code;
  int64_t rounds = tile.steps / stride;
  if (tile.rows > 1)
    return code.loop(
        code.integer(0), code.integer(rounds), sums,
        [&](Expr round, const Exprs &sofar) { return body(Index(round, rounds) * stride, sofar); });
  for (int64_t round = 0; round < rounds; ++round)
    sums = body(round * stride, sums);
  return sums;
}

/// Carries each sum through the tile's steps. `add` takes a sum, a row's word in every lane, and
/// the weights.
Exprs forEachStep(const IntegerTile &tile, const Exprs &initial,
                  function_ref<Expr(Expr, Expr, Expr)> add) {
  Code &code = *initial.front().code;
  return forSteps(tile, /*stride=*/1, initial, [&](const Index &step, Exprs sums) {
    Exprs weights;
    for (int64_t vector = 0; vector < tile.vectors; ++vector)
      weights.push_back(tile.rhs(step, vector));
    for (int64_t row = 0; row < tile.rows; ++row) {
      Expr word = code.firstLane(tile.lhs(row, step, 1).regroup(code.getI32Type()));
      Expr bytes = code.splat(word, weights.front().lanes());
      for (int64_t vector = 0; vector < tile.vectors; ++vector) {
        Expr &sum = sums[row * tile.vectors + vector];
        sum = add(sum, bytes, weights[vector]);
      }
    }
    return sums;
  });
}

/// A group's sums with codes of 4 bits fit i16, and so are widened only once.
Exprs addNibbleProductsByAvx2(const IntegerTile &tile, Exprs sums) {
  Code &code = *sums.front().code;
  Type i16 = code.getI16Type(), i32 = code.getI32Type();
  for (Expr &sum : sums)
    sum = (sum & 0xFFFF).regroup(i16);
  sums = forEachStep(tile, sums, [&](Expr sum, Expr bytes, Expr weights) {
    return sum + multiplyBytePairs(weights, bytes).regroup(i16);
  });
  Expr ones = sums.front().like(1).regroup(i32);
  for (Expr &sum : sums)
    sum = multiplyPairs(sum.regroup(i32), ones);
  return sums;
}

Expr callNeon(StringRef name, Expr sum, Expr lhs, Expr rhs) {
  Type byte = sum.code->getI8Type();
  return callIntrinsic("llvm.aarch64.neon." + name, sum.type(),
                       {sum, lhs.regroup(byte), rhs.regroup(byte)});
}

/// `smmla` multiplies two rows by two columns, of eight bytes each, into a square of sums.
Exprs addByteProductsBySmmla(const IntegerTile &tile, Exprs sums) {
  Code &code = *sums.front().code;
  auto pick = [&](Expr first, Expr second, std::array<int64_t, 4> lanes) {
    return code.shuffle(first, second, lanes.size(), [&](int64_t lane) { return lanes[lane]; });
  };
  // This turns the vectors of two rows into two squares, and back.
  auto exchangeHalves = [&] {
    for (int64_t row = 0; row < tile.rows; row += 2)
      for (int64_t vector = 0; vector < tile.vectors; ++vector) {
        Expr &upper = sums[row * tile.vectors + vector];
        Expr &lower = sums[(row + 1) * tile.vectors + vector];
        std::tie(upper, lower) =
            std::pair(pick(upper, lower, {0, 1, 4, 5}), pick(upper, lower, {2, 3, 6, 7}));
      }
  };

  exchangeHalves();
  sums = forSteps(tile, /*stride=*/2, sums, [&](const Index &step, Exprs squares) {
    for (int64_t vector = 0; vector < tile.vectors; ++vector) {
      Expr earlier = tile.rhs(step, vector);
      Expr later = tile.rhs(step + 1, vector);
      Expr leftColumns = pick(earlier, later, {0, 4, 1, 5});
      Expr rightColumns = pick(earlier, later, {2, 6, 3, 7});
      for (int64_t row = 0; row < tile.rows; row += 2) {
        Expr rows = code.concatenate({tile.lhs(row, step, 2), tile.lhs(row + 1, step, 2)});
        Expr &left = squares[row * tile.vectors + vector];
        Expr &right = squares[(row + 1) * tile.vectors + vector];
        left = callNeon("smmla", left, rows, leftColumns);
        right = callNeon("smmla", right, rows, rightColumns);
      }
    }
    return squares;
  });
  exchangeHalves();
  return sums;
}

} // namespace

TargetOps targetOpsOf(const Target &target) {
  TargetOps ops{.callLibm = callLibmOnEachLane,
                .callComplexLibm = callComplexLibm,
                .convertsF16 = target.has("f16c")};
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
  if (!sum.isFloat() && !target.hasNarrowProducts())
    return sum + multiplyPairs(lhs.regroup(code.getI32Type()), rhs.regroup(code.getI32Type()));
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

bool takesSignedWeights(const Target &target, int64_t bits) {
  return bits == 8 && target.has("dotprod");
}

Exprs addIntegerProducts(const Target &target, const IntegerTile &tile, Exprs sums) {
  Type byte = sums.front().code->getI8Type();
  if (target.hasNarrowProducts())
    return forEachStep(tile, sums, [&](Expr sum, Expr bytes, Expr weights) {
      return addNarrowProducts(target, sum, weights.regroup(byte), bytes.regroup(byte));
    });
  if (target.has("i8mm") && tile.rows % 2 == 0)
    return addByteProductsBySmmla(tile, sums);
  if (target.has("dotprod"))
    return forEachStep(tile, sums, [](Expr sum, Expr bytes, Expr weights) {
      return callNeon("sdot", sum, weights, bytes);
    });
  if (tile.bits == 4)
    return addNibbleProductsByAvx2(tile, sums);
  return forEachStep(tile, sums, [](Expr sum, Expr pairs, Expr weights) {
    return sum + multiplyPairs(weights, pairs);
  });
}

} // namespace tenon::cpu

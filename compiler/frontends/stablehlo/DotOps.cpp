#include "compiler/frontends/stablehlo/DotOps.h"

#include "compiler/frontends/stablehlo/Products.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// `= [0] x [1]`
ParseResult parseDimPair(OpAsmParser &parser, DenseI64ArrayAttr &lhs, DenseI64ArrayAttr &rhs) {
  return failure(parser.parseEqual() || parser.parseCustomAttributeWithFallback(lhs) ||
                 parser.parseKeyword("x") || parser.parseCustomAttributeWithFallback(rhs));
}

ParseResult parseDotDims(OpAsmParser &parser, DotDimsAttr &dims) {
  DenseI64ArrayAttr lhsBatch = parser.getBuilder().getDenseI64ArrayAttr({}), rhsBatch = lhsBatch;
  DenseI64ArrayAttr lhsContract, rhsContract;
  if ((succeeded(parser.parseOptionalKeyword("batching_dims")) &&
       (parseDimPair(parser, lhsBatch, rhsBatch) || parser.parseComma())) ||
      parser.parseKeyword("contracting_dims") || parseDimPair(parser, lhsContract, rhsContract))
    return failure();
  dims = DotDimsAttr::get(parser.getContext(), lhsBatch, rhsBatch, lhsContract, rhsContract);
  return success();
}

void printDotDims(OpAsmPrinter &printer, Operation *, DotDimsAttr dims) {
  if (!dims.getLhsBatchingDimensions().empty())
    printer << "batching_dims = " << show(dims.getLhsBatchingDimensions()) << " x "
            << show(dims.getRhsBatchingDimensions()) << ", ";
  printer << "contracting_dims = " << show(dims.getLhsContractingDimensions()) << " x "
          << show(dims.getRhsContractingDimensions());
}

/// `, precision = [DEFAULT, HIGH], algorithm = <...>`, or either, or nothing.
ParseResult parseDotOptions(OpAsmParser &parser, ArrayAttr &precisions,
                            DotAlgorithmAttr &algorithm) {
  while (succeeded(parser.parseOptionalComma())) {
    if (succeeded(parser.parseOptionalKeyword("algorithm")))
      return failure(parser.parseEqual() || parser.parseCustomAttributeWithFallback(algorithm));
    SmallVector<Attribute> list;
    auto parsePrecision = [&]() -> ParseResult {
      list.push_back(PrecisionAttr::parse(parser, {}));
      return failure(!list.back());
    };
    if (parser.parseKeyword("precision") || parser.parseEqual() ||
        parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parsePrecision))
      return failure();
    precisions = parser.getBuilder().getArrayAttr(list);
  }
  return success();
}

void printDotOptions(OpAsmPrinter &printer, Operation *, ArrayAttr precisions,
                     DotAlgorithmAttr algorithm) {
  if (precisions) {
    printer << ", precision = [";
    llvm::interleaveComma(precisions.getAsRange<PrecisionAttr>(), printer, [&](PrecisionAttr each) {
      printer << stringifyPrecision(each.getValue());
    });
    printer << ']';
  }
  if (algorithm) {
    printer << ", algorithm = ";
    algorithm.print(printer);
  }
}

bool checkAlgorithm(Checker &c, DotAlgorithmAttr algorithm, ArrayAttr precisions) {
  auto isDefault = [](PrecisionAttr each) { return each.getValue() == Precision::DEFAULT; };
  return !algorithm ||
         (c.require("C21",
                    !precisions || llvm::all_of(precisions.getAsRange<PrecisionAttr>(), isDefault),
                    "precision_config must be DEFAULT when there is an algorithm") &&
          c.atLeast("C22", "lhs_component_count", algorithm.getLhsComponentCount(), 1) &&
          c.atLeast("C23", "rhs_component_count", algorithm.getRhsComponentCount(), 1) &&
          c.atLeast("C24", "num_primitive_operations", algorithm.getNumPrimitiveOperations(), 1));
}

bool checkDot(Checker &c, Operation *op, DotDimsAttr dims) {
  Shape lhs = shapeOf(op->getOperand(0)), rhs = shapeOf(op->getOperand(1));
  Ints lhsBatch = dims.getLhsBatchingDimensions(), lhsContract = dims.getLhsContractingDimensions();
  Ints rhsBatch = dims.getRhsBatchingDimensions(), rhsContract = dims.getRhsContractingDimensions();
  auto precisions = op->getAttrOfType<ArrayAttr>("precision_config");
  return c.count("C1", "rhs_batching_dimensions", rhsBatch, lhsBatch.size()) &&
         c.count("C2", "rhs_contracting_dimensions", rhsContract, lhsContract.size()) &&
         c.unique("C3", "the list of lhs dimensions", join({lhsBatch, lhsContract})) &&
         c.unique("C4", "the list of rhs dimensions", join({rhsBatch, rhsContract})) &&
         c.inRange("C5", "lhs_batching_dimensions", lhsBatch, lhs.size()) &&
         c.inRange("C6", "lhs_contracting_dimensions", lhsContract, lhs.size()) &&
         c.inRange("C7", "rhs_batching_dimensions", rhsBatch, rhs.size()) &&
         c.inRange("C8", "rhs_contracting_dimensions", rhsContract, rhs.size()) &&
         c.equal("C9", "the batch shape of rhs", pick(rhs, rhsBatch), pick(lhs, lhsBatch)) &&
         c.equal("C10", "the contracted shape of rhs", pick(rhs, rhsContract),
                 pick(lhs, lhsContract)) &&
         checkPrecisions(c, "C11", precisions) &&
         c.shape("C12", "the result", op->getResult(0),
                 ttir::dotShape(lhs, rhs, lhsBatch, lhsContract, rhsBatch, rhsContract)) &&
         checkFactors(c, "C13", op->getOperand(0), op->getOperand(1)) &&
         checkAlgorithm(c, op->getAttrOfType<DotAlgorithmAttr>("algorithm"), precisions);
}

Value lowerDot(Lowering &b, Value lhs, Value rhs, DotDimsAttr dims, Type result,
               DotAlgorithmAttr algorithm = {}) {
  Type element = productType(lhs, rhs, result);
  if (algorithm && isa<FloatType>(element)) {
    // Splitting into components, and tf32, only approximate the product that is computed here.
    auto rounded = [&](Value factor, Type precision, int64_t components) {
      bool rounds = components == 1 && isa<FloatType>(precision) && toElementType(precision);
      return rounds ? b.cast(factor, precision) : factor;
    };
    lhs = rounded(lhs, algorithm.getLhsPrecisionType(), algorithm.getLhsComponentCount());
    rhs = rounded(rhs, algorithm.getRhsPrecisionType(), algorithm.getRhsComponentCount());
    if (algorithm.getAccumulationType().isF64())
      element = algorithm.getAccumulationType();
  }
  Tensor product =
      b.dot(lhs, rhs, dims.getLhsBatchingDimensions(), dims.getLhsContractingDimensions(),
            dims.getRhsBatchingDimensions(), dims.getRhsContractingDimensions(), element);
  return product.to(result);
}

DotDimsAttr matrixDims(DotOp op) {
  return DotDimsAttr::get(op.getContext(), {}, {}, rankOf(op.getLhs()) - 1, {0});
}

/// The letters of `ab,bc->ac`.
struct Subscripts {
  explicit Subscripts(StringRef config) {
    auto [factors, product] = config.split("->");
    lhs = factors.split(',').first.trim();
    rhs = factors.split(',').second.trim();
    result = product.trim();
  }
  std::string lhs, rhs, result;
};

Dims codes(StringRef letters) { return Dims(letters.begin(), letters.end()); }

/// Sums away the dimensions of `factor` whose letters nothing else has.
Value sumUnshared(Lowering &b, Value factor, std::string &letters, StringRef shared) {
  Dims dims;
  for (auto [dim, letter] : llvm::enumerate(letters))
    if (!shared.contains(letter))
      dims.push_back(dim);
  std::erase_if(letters, [&](char letter) { return !shared.contains(letter); });
  return dims.empty() ? factor : b.reduce(Kind::Add, factor, dims);
}

} // namespace

bool checkFactors(Checker &c, StringRef label, Value lhs, Value rhs) {
  return isQuantized(elementOf(rhs)) || (elementOf(lhs).isFloat(8) && elementOf(rhs).isFloat(8)) ||
         c.element(label, "rhs", rhs, elementOf(lhs));
}

bool checkPrecisions(Checker &c, StringRef label, ArrayAttr precisions) {
  return !precisions || precisions.empty() ||
         c.equal(label, "the size of precision_config", precisions.size(), 2);
}

Type productType(Value lhs, Value rhs, Type result) {
  Type factor = elementOf(lhs);
  const ElementInfo &from = info(factor), &to = info(result);
  if (factor == result && elementOf(rhs) == result)
    return result;
  if (from.isComplex())
    return to.isComplex() && to.bits > from.bits ? result : factor;
  if (!from.isFloat())
    return result;
  if (to.isFloat() && to.bits > from.bits && to.exponentBits >= from.exponentBits)
    return result;
  return from.bits >= 32 ? factor : Float32Type::get(result.getContext());
}

bool DotGeneralOp::check(Checker &c) {
  for (StringRef name : {"block_scaling_config", "sparsity_config"})
    if (!c.require("", !(*this)->hasAttr(name), "Tenon has no product with a ", name))
      return false;
  return checkDot(c, *this, getDotDimensionNumbers());
}

Lowered DotGeneralOp::lower(Lowering &b) {
  return lowerDot(b, getLhs(), getRhs(), getDotDimensionNumbers(), elementOf(getResult()),
                  getAlgorithmAttr());
}

bool DotOp::check(Checker &c) {
  return c.inRange("", "each factor's rank", {rankOf(getLhs()), rankOf(getRhs())}, 3) &&
         checkDot(c, *this, matrixDims(*this));
}

Lowered DotOp::lower(Lowering &b) {
  return lowerDot(b, getLhs(), getRhs(), matrixDims(*this), elementOf(getResult()),
                  getAlgorithmAttr());
}

bool EinsumOp::check(Checker &c) {
  Subscripts letters(getEinsumConfig());
  auto names = [&](StringRef what, StringRef own, Value tensor) {
    return c.require("", std::ssize(own) == rankOf(tensor) && llvm::all_of(own, llvm::isAlpha),
                     what, " needs one letter for each dimension, but has `", own, "`") &&
           c.unique("", what, codes(own));
  };
  if (!names("lhs", letters.lhs, getLhs()) || !names("rhs", letters.rhs, getRhs()) ||
      !names("the result", letters.result, getResult()))
    return false;
  std::string factors = letters.lhs + letters.rhs;
  Shape sizes = join({shapeOf(getLhs()), shapeOf(getRhs())});
  for (auto [letter, size] : llvm::zip(factors, sizes))
    if (!c.require("", demandEqual(sizes[factors.find(letter)], size), "`", letter,
                   "` has two sizes"))
      return false;
  return c.require("", letters.result.find_first_not_of(factors) == std::string::npos,
                   "the result has a letter that neither factor has") &&
         checkFactors(c, "", getLhs(), getRhs());
}

Lowered EinsumOp::lower(Lowering &b) {
  Subscripts letters(getEinsumConfig());
  Value lhs = sumUnshared(b, getLhs(), letters.lhs, letters.rhs + letters.result);
  Value rhs = sumUnshared(b, getRhs(), letters.rhs, letters.lhs + letters.result);
  Dims lhsBatch, rhsBatch, lhsContract, rhsContract;
  for (auto [dim, letter] : llvm::enumerate(letters.lhs)) {
    if (!llvm::is_contained(letters.rhs, letter))
      continue;
    bool kept = llvm::is_contained(letters.result, letter);
    (kept ? lhsBatch : lhsContract).push_back(dim);
    (kept ? rhsBatch : rhsContract).push_back(letters.rhs.find(letter));
  }
  Dims order = ttir::dotShape(codes(letters.lhs), codes(letters.rhs), lhsBatch, lhsContract,
                              rhsBatch, rhsContract)
                   .staticValues();
  Dims permutation;
  for (char letter : letters.result)
    permutation.push_back(llvm::find(order, letter) - order.begin());
  auto dims = DotDimsAttr::get(getContext(), lhsBatch, rhsBatch, lhsContract, rhsContract);
  return b.permute(lowerDot(b, lhs, rhs, dims, elementOf(getResult())), permutation);
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/DotOps.inc"

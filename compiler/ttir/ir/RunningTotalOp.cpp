#include "compiler/ttir/ir/RunningTotalOp.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/RunningTotalOp.cpp.inc"

using namespace mlir;

namespace tenon::ttir {

std::optional<EltwiseOpType> RunningTotalOp::getKind() {
  using enum EltwiseOpType;
  for (EltwiseOpType kind : {Add, Multiply, Maximum, Minimum})
    if (getCombiner() == StringRef(info(kind).ttirName))
      return kind;
  return std::nullopt;
}

LogicalResult RunningTotalOp::verify() {
  if (!getKind())
    return emitOpError("has the unknown combiner `") << getCombiner() << "`";
  if (getDim() >= uint64_t(rankOf(getInput())))
    return emitOpError("has no dimension ") << getDim();
  if (getType() != getInput().getType() || isa<ComplexType>(elementOf(getInput())))
    return emitOpError("needs a result of its input's type, which must not be complex");
  return success();
}

} // namespace tenon::ttir

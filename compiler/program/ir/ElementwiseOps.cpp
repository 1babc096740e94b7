#include "compiler/program/ir/Ops.h"

#define GET_OP_CLASSES
#include "compiler/program/ir/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "compiler/program/ir/ElementwiseOps.cpp.inc"

void tenon::ttnn::TTNNDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "compiler/program/ir/ElementwiseOps.cpp.inc"
      >();
}

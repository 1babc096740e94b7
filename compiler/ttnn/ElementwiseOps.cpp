#include "compiler/ttnn/Ops.h"

#define GET_OP_CLASSES
#include "compiler/ttnn/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "compiler/ttnn/ElementwiseOps.cpp.inc"

void tenon::ttnn::TTNNDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "compiler/ttnn/ElementwiseOps.cpp.inc"
      >();
}

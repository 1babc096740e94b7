#include "compiler/targets/ttnn/Dialect.h"

#define GET_OP_CLASSES
#include "compiler/targets/ttnn/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "compiler/targets/ttnn/ElementwiseOps.cpp.inc"

void tenon::ttnn::TTNNDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "compiler/targets/ttnn/ElementwiseOps.cpp.inc"
      >();
}

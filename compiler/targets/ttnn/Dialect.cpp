#include "compiler/targets/ttnn/Dialect.h"

#include "compiler/targets/ttnn/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/targets/ttnn/Ops.h.inc"
#define GET_OP_CLASSES
#include "compiler/targets/ttnn/Ops.cpp.inc"

void tenon::ttnn::TTNNDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/targets/ttnn/Ops.cpp.inc"
      >();
  addElementwiseOps();
}

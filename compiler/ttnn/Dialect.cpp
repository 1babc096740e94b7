#include "compiler/ttnn/Ops.h"

#include "compiler/ttnn/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/ttnn/Ops.cpp.inc"

void tenon::ttnn::TTNNDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/ttnn/Ops.cpp.inc"
      >();
  addElementwiseOps();
}

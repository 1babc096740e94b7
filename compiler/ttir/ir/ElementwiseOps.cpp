// The generated classes take long to compile, so nothing else is in this file.
#include "compiler/ttir/ir/Verify.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/ElementwiseOps.h.inc"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/ElementwiseOps.cpp.inc"

void tenon::ttir::TTIRDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "compiler/ttir/ir/ElementwiseOps.cpp.inc"
      >();
}

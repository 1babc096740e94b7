#include "compiler/program/ir/Ops.h"

#include "compiler/program/ir/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/program/ir/Ops.cpp.inc"

void tenon::program::ProgramDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/program/ir/Ops.cpp.inc"
      >();
}

#include "compiler/ttir/ir/CallbackOp.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/CallbackOp.cpp.inc"

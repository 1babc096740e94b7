// `ttir.check`, by which a program raises an error as it runs.
#pragma once

#include "compiler/ttir/ir/Ops.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/CheckOp.h.inc"

// `ttir.check`, by which a program raises an error as it runs.
#pragma once

#include "compiler/ttir/Ops.h"

#define GET_OP_CLASSES
#include "compiler/ttir/CheckOp.h.inc"

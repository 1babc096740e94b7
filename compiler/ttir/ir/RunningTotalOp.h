// `ttir.running_total`. The cpu target has a kernel for it, and the others take its steps from
// `runningTotalInSteps`.
#pragma once

#include "compiler/ttir/ir/Ops.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/RunningTotalOp.h.inc"

// `ttir.callback`, by which a program calls into its host, as `jax.debug.print` does.
#pragma once

#include "compiler/ttir/ir/Ops.h"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/CallbackOp.h.inc"

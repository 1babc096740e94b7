// The TTNN dialect. Passes know its ops only by their names.
#pragma once

#include "compiler/program/ir/Ops.h"

#include "compiler/targets/ttnn/Dialect.h.inc"

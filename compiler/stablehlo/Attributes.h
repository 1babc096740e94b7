// The attributes of Attributes.td.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include "compiler/stablehlo/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/stablehlo/StableHLOAttrs.h.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/stablehlo/CHLOAttrs.h.inc"

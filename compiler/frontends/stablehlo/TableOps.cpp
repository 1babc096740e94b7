#include "compiler/frontends/stablehlo/TableOps.h"

#include "compiler/frontends/stablehlo/TableOps.inc"

#include "compiler/stablehlo/TableOps.h"

#include "compiler/stablehlo/TableOps.inc"

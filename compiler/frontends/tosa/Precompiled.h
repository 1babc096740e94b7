// The declarations of TOSA's ops take longer to parse than any file that converts them.
#pragma once

#include "compiler/support/Precompiled.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"

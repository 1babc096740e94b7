// The phases that every model goes through between its front end and its file.
#pragma once

#include "compiler/support/Phase.h"

namespace tenon {

/// Those of every front end and target.
void registerDialects(mlir::DialectRegistry &registry);

Compilation compilationWith(const Options &options);

/// From TTIR to a program: the phases that all targets share, and then the target's own. They refer
/// to `compilation`.
Phases backEndPhases(const Compilation &compilation);

} // namespace tenon

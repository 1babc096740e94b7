// The entry function: which one it is, what its arguments are called, and what is known of them.
#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/frontends/Frontend.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// The function called `name`; without one, `main`, else the only public one. Null after an error.
mlir::func::FuncOp findEntry(mlir::ModuleOp module, llvm::StringRef name);

/// Gives the arguments and results the model's own names for them, as the serializer wants them.
void recordNames(mlir::func::FuncOp entry);

/// Tuples count as their elements and tokens as nothing, as they do after the front end.
unsigned tensorCount(mlir::Type type);

/// For the front end: makes `entry` the only public function, records its names, and gives its
/// arguments the shapes that are known. If some stay open, it gives the error that says so. Throws
/// a `base::Error` if the options do not fit the entry.
std::optional<MissingShapes> specialize(mlir::func::FuncOp entry, const EntryOptions &options,
                                        const Frontend &frontend);

/// After a conversion has failed for this reason: the error that asks for the values of inputs, if
/// the front end has marked any.
std::optional<MissingShapes> askForValues(mlir::func::FuncOp entry, const EntryOptions &options,
                                          const std::string &reason);

/// For the back end: turns weights into constants and marks the donated arguments. Throws likewise.
void bindArguments(mlir::func::FuncOp entry, const EntryOptions &options);

} // namespace tenon

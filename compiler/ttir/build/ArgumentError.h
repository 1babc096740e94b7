// How a formula refuses its arguments. It throws, so that no step has to test the one before it.
#pragma once

#include "compiler/support/sizes/Shape.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/InterleavedRange.h"
#include "llvm/Support/raw_ostream.h"

namespace tenon::ttir {

/// Its message begins with "needs", and so reads well after the name of an op.
///
/// MLIR is compiled without exceptions, so this must be caught before it reaches a frame of MLIR's.
/// Front ends and patterns build each op inside `tryBuild`, and `modulePass` catches for a pass.
struct ArgumentError : base::Error {
  using Error::Error;
};

/// Throws "needs " and the parts of `what`, unless `holds`. Lists of integers print as `[2, 3]`.
template <class... Parts>
void need(bool holds, const Parts &...what) {
  if (holds)
    return;
  std::string message = "needs ";
  llvm::raw_string_ostream stream(message);
  auto print = [&]<class Part>(const Part &part) {
    if constexpr (std::same_as<Part, Shape>)
      stream << part.str();
    else if constexpr (std::is_class_v<Part> &&
                       std::is_convertible_v<Part, llvm::ArrayRef<int64_t>>)
      stream << llvm::interleaved_array(part);
    else
      stream << part;
  };
  (print(what), ...);
  throw ArgumentError(message);
}

/// What depends on symbolic sizes is left for each call to check.
template <class... Parts>
void need(Claim claim, const Parts &...what) {
  need(demand(claim), what...);
}

} // namespace tenon::ttir

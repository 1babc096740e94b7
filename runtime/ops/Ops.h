// The host library. Preparing an op checks it and plans its loops; what is left is a routine.
#pragma once

#include "format/program_generated.h"
#include "runtime/Base.h"

#include <functional>

namespace tenon::runtime {

/// Takes the addresses of a command's inputs, then of its outputs, as a kernel does.
using Routine = std::function<void(void *const *buffers)>;

struct Signature {
  std::vector<TensorType> inputs, outputs;
  int ranks = 1; // Of the program.
  /// Preparing the op sets this to about what its routine allocates, for the limit on memory.
  mutable double workspaceBytes = 0;

  void expect(size_t inputCount, size_t outputCount = 1) const;
  /// Throws unless all inputs from `first` on have the element type of the output.
  void expectOneElementType(size_t first = 0) const;
  /// The only output.
  const TensorType &output() const;
};

Routine prepare(const fb::Command &command, const Signature &signature);

Routine prepare(const fb::EltwiseOp &op, const Signature &signature);
Routine prepare(const fb::MatmulOp &op, const Signature &signature);
Routine prepare(const fb::ConvolutionOp &op, const Signature &signature);
Routine prepare(const fb::PoolingOp &op, const Signature &signature);
Routine prepare(const fb::ReductionOp &op, const Signature &signature);
Routine prepare(const fb::DataMovementOp &op, const Signature &signature);
Routine prepare(const fb::LinearAlgebraOp &op, const Signature &signature);
Routine prepare(const fb::CollectiveOp &op, const Signature &signature);
Routine prepare(const fb::CallbackOp &op, const Signature &signature);
/// For a linear-algebra op whose types have been checked.
Routine prepareFft(const Signature &signature, bool isInverse);
/// Takes the whole command, since a failure names its location.
Routine prepareCheck(const fb::Command &command, const Signature &signature);

inline constexpr uint64_t mostBytes = uint64_t{1} << 62;

/// A list in an op, which must have `length` entries if that is given.
Dims readDims(const flatbuffers::Vector<int64_t> *list, int64_t length = -1);

/// The dimensions below `rank` that `dims` does not name. Throws if it names one twice, or others.
Dims otherDims(int64_t rank, const Dims &dims);

} // namespace tenon::runtime

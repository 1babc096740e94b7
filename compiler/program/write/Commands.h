// The commands as members of the schema's `Op` union.
#pragma once

#include "compiler/program/write/Formulas.h"

#include "mlir/IR/Operation.h"

namespace tenon {

struct CommandOp {
  CommandOp() = default;
  template <class Table>
  CommandOp(flatbuffers::Offset<Table> table)
      : type(fb::OpTraits<Table>::enum_value), table(table.o) {}

  fb::Op type = fb::Op::NONE;
  flatbuffers::Offset<void> table;
};

/// Writes what `op` does, apart from which tensors it does it to. `op` has no regions.
CommandOp writeOp(flatbuffers::FlatBufferBuilder &out, Formulas &formulas, mlir::Operation *op);

} // namespace tenon

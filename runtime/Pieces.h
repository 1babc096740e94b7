// A program's file in memory, cut into pieces. The first has the FlatBuffer and the small weights,
// and each other piece has one large weight. Programs that have the same piece keep one copy of it,
// so further shapes or entries of a model cost little memory.
#pragma once

#include "runtime/Schedule.h"

namespace tenon::runtime {

class Pieces {
public:
  Pieces() = default;
  /// `weights` are those of the program in `image`. The first piece stays where it lies.
  Pieces(Buffer image, std::span<const Operand> weights);

  /// Gives up each large weight that another program has too, and offers the rest to later ones.
  /// Nothing else may be able to change or free their memory.
  void share();

  const std::vector<Buffer> &all() const { return pieces; }
  /// The weight at this offset into the file's weights.
  std::byte *weightAt(uint64_t offset) const;

private:
  uint64_t weightsOffset = 0;
  /// Of each piece, in the file.
  std::vector<size_t> starts;
  std::vector<Buffer> pieces;
};

} // namespace tenon::runtime

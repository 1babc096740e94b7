#include "runtime/ops/Matmul.h"

#include "runtime/ops/Arithmetic.h"

#include <Eigen/Core>

namespace tenon::runtime {
namespace {

template <class Wide>
using Matrix = Eigen::Matrix<Wide, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Positions = std::span<const Offsets>;

/// Calls `body` with the offsets of the iterations of `loops`, at most a chunk at a time.
template <class Body>
void forEachBlock(const Loops &loops, Body body) {
  std::array<Offsets, chunkSize> block;
  size_t count = 0;
  forEach(loops, [&](Offsets at) {
    block[count++] = at;
    if (count == block.size()) {
      body(Positions(block));
      count = 0;
    }
  });
  if (count)
    body(Positions(block.data(), count));
}

/// One of the three tensors, at one position in the batch.
struct Operand {
  int which;
  ElementType type;
  std::byte *data;

  /// Copies the elements of a row to `dense`, or back from it.
  void moveRow(const Offsets &row, Positions columns, Chunk &dense, bool back) const {
    withSize(info(type).bytes(), [&](auto bytes) {
      for (size_t j = 0; j < columns.size(); ++j) {
        std::byte *own = data + (row[which] + columns[j][which]) * bytes;
        std::byte *other = dense.bytes + j * bytes;
        std::memcpy(back ? own : other, back ? other : own, bytes);
      }
    });
  }

  template <class Wide>
  void read(Positions rows, Positions columns, ElementType as, Matrix<Wide> &block) const {
    block.resize(rows.size(), columns.size());
    Chunk dense;
    for (size_t i = 0; i < rows.size(); ++i) {
      moveRow(rows[i], columns, dense, false);
      if (type != as)
        cast(type, dense.bytes, columns.size(), as, dense.bytes);
      widen(as, dense.bytes, columns.size(), &block(i, 0));
    }
  }

  template <class Wide>
  void write(Positions rows, Positions columns, const Matrix<Wide> &block) const {
    Chunk dense;
    for (size_t i = 0; i < rows.size(); ++i) {
      narrow(&block(i, 0), columns.size(), type, dense.bytes);
      moveRow(rows[i], columns, dense, true);
    }
  }
};

template <class Wide>
void addInSingle(const Matrix<Wide> &left, const Matrix<Wide> &right, Matrix<Wide> &sums) {
  for (Eigen::Index i = 0; i < left.rows(); ++i)
    for (Eigen::Index k = 0; k < left.cols(); ++k)
      for (Eigen::Index j = 0; j < right.cols(); ++j)
        sums(i, j) =
            add(toSingle(sums(i, j)), multiply(toSingle(left(i, k)), toSingle(right(k, j))));
}

template <class Wide>
void contract(const Contraction &loops, std::array<ElementType, 3> types, void *const *buffers) {
  Matrix<Wide> left, right, sums;
  bool isShort = roundsEachStep(types[2], iterations(loops.depth));
  forEach(loops.batch, [&](Offsets at) {
    auto operand = [&](int i) {
      return Operand{i, types[i], elementAt(buffers[i], types[i], at[i])};
    };
    forEachBlock(loops.rows, [&](Positions rows) {
      forEachBlock(loops.columns, [&](Positions columns) {
        sums.setZero(rows.size(), columns.size());
        forEachBlock(loops.depth, [&](Positions depth) {
          operand(0).read(rows, depth, types[2], left);
          operand(1).read(depth, columns, types[2], right);
          if (isShort)
            return addInSingle(left, right, sums);
          // Eigen's blocked product is slow to compile, so only the common case gets it.
          if constexpr (std::same_as<Wide, double>)
            sums.noalias() += left * right;
          else
            for (Eigen::Index i = 0; i < left.rows(); ++i)
              for (Eigen::Index k = 0; k < left.cols(); ++k)
                sums.row(i) += left(i, k) * right.row(k);
        });
        operand(2).write(rows, columns, sums);
      });
    });
  });
}

} // namespace

Routine prepareContraction(const Contraction &loops, ElementType lhs, ElementType rhs,
                           ElementType result) {
  // Signed integers wrap as unsigned ones do, and a sum of bools is true unless it is 0.
  auto *run = isIntegral(result)       ? contract<uint64_t>
              : info(result).isFloat() ? contract<double>
                                       : contract<Complex>;
  Contraction shorter = loops;
  shorter.depth = merged(loops.depth);
  return [=](void *const *buffers) { run(shorter, {lhs, rhs, result}, buffers); };
}

Routine prepare(const fb::MatmulOp &op, const Signature &signature) {
  signature.expect(2);
  const TensorType &lhs = signature.inputs[0], &rhs = signature.inputs[1];
  Dims lhsStrides = denseStrides(lhs.shape), rhsStrides = denseStrides(rhs.shape);
  Dims lhsPaired = readDims(op.batch_lhs());
  size_t batchRank = lhsPaired.size();
  Dims rhsPaired = readDims(op.batch_rhs(), batchRank);
  std::ranges::copy(readDims(op.contract_lhs()), std::back_inserter(lhsPaired));
  std::ranges::copy(readDims(op.contract_rhs(), op.contract_lhs()->size()),
                    std::back_inserter(rhsPaired));

  Contraction loops;
  for (int64_t dim : otherDims(lhs.rank(), lhsPaired))
    loops.rows.push_back({lhs.shape[dim], {lhsStrides[dim], 0}});
  for (int64_t dim : otherDims(rhs.rank(), rhsPaired))
    loops.columns.push_back({rhs.shape[dim], {0, rhsStrides[dim]}});
  for (size_t i = 0; i < lhsPaired.size(); ++i) {
    int64_t left = lhsPaired[i], right = rhsPaired[i];
    require(lhs.shape[left] == rhs.shape[right], "paired dimensions differ in size");
    Loops &group = i < batchRank ? loops.batch : loops.depth;
    group.push_back({lhs.shape[left], {lhsStrides[left], rhsStrides[right]}});
  }
  int64_t stride = 1;
  for (Loops *group : {&loops.columns, &loops.rows, &loops.batch})
    std::for_each(group->rbegin(), group->rend(), [&](Loop &loop) {
      loop.strides[2] = stride;
      stride = product(std::array{stride, loop.size});
    });
  require(stride == signature.output().size(), "the output has the wrong size");
  return prepareContraction(loops, lhs.element, rhs.element, signature.output().element);
}

} // namespace tenon::runtime

// The updates of attention's caches. A cache is [batch, heads, tokens, size]. A paged one has
// blocks of a few tokens in place of the batch, and a page table lists the blocks of each sequence.
#include "compiler/frontends/ttmlir/Rule.h"

namespace tenon::ttmlir {
namespace {

Results fillCache(const Source &op) {
  auto [cache, input] = op.operands<2>();
  int64_t offset = op.integer("batch_offset");
  need(0 <= offset && offset <= cache.staticSize(0) - input.staticSize(0),
       "a `batch_offset` within the cache");
  Tensor start = op.b.scalar(op.b.builder.getI64Type(), offset);
  return cache.scatter(start, /*dims=*/{0}, input.expectRank(cache.rank()));
}

/// The update is [1, heads, batch, size], and there is one position for all or one for each.
Results updateCache(const Source &op) {
  need(op.integer("batch_offset") == 0, "a `batch_offset` of 0");
  auto [cache, update, position] = op.operands<3>();
  cache.expectRank(4);
  if (update.expectRank(4).staticSize(0) == 1)
    update = update.transpose(0, 2);
  if (staticSizeOf(position) == 1)
    return cache.scatter(position.reshape({}), /*dims=*/{2}, update);
  Tensor sequence = position.indicesAlong(0);
  return cache.scatter({sequence, position}, /*dims=*/{0, 2}, update.unsqueeze(1));
}

/// Writes `tokens`, which are [count, heads, size], each at its block and its offset in that.
Tensor writeTokens(Tensor cache, Tensor block, Tensor offset, Tensor tokens) {
  Tensor slices =
      tokens.reshape({tokens.staticSize(0), 1, tokens.staticSize(1), 1, tokens.staticSize(2)});
  return cache.scatter({block, offset}, /*dims=*/{0, 2}, slices);
}

/// The update is [1, batch, heads, size], with its heads perhaps padded. Position -1 is skipped.
Results updatePagedCache(const Source &op) {
  auto [cache, update, givenPosition] = op.operands<3>();
  int64_t heads = cache.expectRank(4).staticSize(1), blockSize = cache.staticSize(2);
  Tensor position = givenPosition.expectRank(1).toIndex(), sequence = position.indicesAlong(0);
  Tensor unpadded = update.expectRank(4).slice(2, 0, heads);
  Tensor tokens = unpadded.reshape({position.staticSize(0), heads, cache.staticSize(3)});

  Tensor pageTable = op.optionalOperand(3);
  if (!pageTable) {
    Tensor block = op.integer("share_cache", 0) ? scalarLike(sequence, 0) : sequence;
    return writeTokens(cache, block, position, tokens);
  }
  Tensor entry = sequence * pageTable.expectRank(2).staticSize(1) + position / blockSize;
  Tensor block = pageTable.reshape(staticSizeOf(pageTable)).take(0, entry);
  // A negative position stays outside the block, where a scatter skips it.
  Tensor offset = where(position > 0, fmod(position, blockSize), position);
  return writeTokens(cache, block, offset, tokens);
}

/// The input is [1, heads, tokens, size], and begins one sequence.
Results fillPagedCache(const Source &op) {
  auto [cache, input, pageTable] = op.operands<3>();
  int64_t blockSize = cache.expectRank(4).staticSize(2);
  Tensor tokens = input.expectRank(4).squeeze(0).transpose(0, 1);
  Tensor sequence = op.optionalOperand(3);
  sequence = sequence ? sequence.reshape({}) : scalarLike(pageTable, 0);
  Tensor blocks = pageTable.expectRank(2).take(0, sequence);
  Tensor position = tokens.indicesAlong(0).reshape(tokens.staticSize(0));
  return writeTokens(cache, blocks.take(0, position / blockSize), fmod(position, blockSize),
                     tokens);
}

} // namespace

Rules cacheRules() {
  return {
      {"fill_cache", fillCache},
      {"update_cache", updateCache},
      {"paged_update_cache", updatePagedCache},
      {"paged_fill_cache", fillPagedCache},
  };
}

} // namespace tenon::ttmlir

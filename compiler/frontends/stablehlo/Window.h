// The sliding window of a convolution, reduce_window or select_and_scatter.
#pragma once

#include "compiler/frontends/stablehlo/Family.h"

namespace tenon::stablehlo {

/// The amounts are small enough for `paddedShape` not to overflow.
bool checkAmounts(Checker &c, const Shape &input, const Shape &low, const Shape &high,
                  Ints interior);
/// Its sizes may be negative.
Shape paddedShape(const Shape &input, const Shape &low, const Shape &high, Ints interior);

/// Gives a static op the `padding` that its dynamic form has as a tensor of `type`.
void setPadding(mlir::NamedAttrList &attributes, mlir::RankedTensorType type, const Shape &amounts);

struct Window {
  using OptionalInts = std::optional<Ints>;

  /// Fills in the attributes that an op leaves out.
  Window(mlir::Operation *op, const Shape &sizes, OptionalInts strides,
         mlir::DenseIntElementsAttr padding, OptionalInts baseDilations = {},
         OptionalInts dilations = {});

  /// The padding has a low and a high count for each dimension. Check the dilations first.
  bool checkPadding(Checker &c, llvm::StringRef label, const Shape &input) const;
  /// The number of positions along each dimension.
  Shape positions(const Shape &input) const;

  /// The gaps that the base dilations put between elements.
  Dims interior() const;
  /// `high`, but cutting off no more than `input` has.
  Shape highFor(const Shape &input) const;
  /// Whether the window leaves this dimension as it is.
  bool ignores(int64_t dim) const;
  /// Whether the input is only ever extended at its edges, by fixed counts, as max_pool2d can.
  bool padsEdgesOnly() const;

  /// `[positions..., sizes...]` of `input`, which is padded with `filler`, or else with zeros.
  mlir::Value slide(Lowering &b, mlir::Value input, mlir::Value filler = {}) const;

  Shape sizes, low, high;
  Dims strides, baseDilations, dilations;
  Dims paddingShape;
};

} // namespace tenon::stablehlo

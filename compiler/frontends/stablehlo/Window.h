// The sliding window of a convolution, reduce_window or select_and_scatter.
#pragma once

#include "compiler/frontends/stablehlo/Family.h"

namespace tenon::stablehlo {

/// The amounts are small enough for `paddedShape` not to overflow.
bool checkAmounts(Checker &c, Ints input, Ints low, Ints high, Ints interior);
/// Its sizes may be negative.
Shape paddedShape(Ints input, Ints low, Ints high, Ints interior);

struct Window {
  using OptionalInts = std::optional<Ints>;

  /// Fills in the attributes that an op leaves out.
  Window(Ints sizes, OptionalInts strides, mlir::DenseIntElementsAttr padding,
         OptionalInts baseDilations = {}, OptionalInts dilations = {});

  /// The padding has a low and a high count for each dimension. Check the dilations first.
  bool checkPadding(Checker &c, llvm::StringRef label, Ints input) const;
  /// The number of positions along each dimension.
  Shape positions(Ints input) const;

  /// The gaps that the base dilations put between elements.
  Shape interior() const;
  /// Whether the window leaves this dimension as it is.
  bool ignores(int64_t dim) const;
  /// Whether the input is only ever extended at its edges, as conv2d and max_pool2d can.
  bool padsEdgesOnly() const;

  /// `[positions..., sizes...]` of `input`, which is padded with `filler`, or else with zeros.
  mlir::Value slide(Lowering &b, mlir::Value input, mlir::Value filler = {}) const;

  Shape sizes, strides, baseDilations, dilations, low, high;
  Shape paddingShape;
};

} // namespace tenon::stablehlo

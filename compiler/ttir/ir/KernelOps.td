// Ops that only the cpu target introduces and runs, each for a kernel of its own.
include "compiler/ttir/ir/Base.td"

// Matrices of weights, [B, K, N], as small integers. Their columns lie in panels of one width, and
// K is padded to whole groups of 32:
//
//   words    i32 [B, panels, K * bits / 32, width]
//   scales   floats [B, panels, count, width], each for an equal number of groups
//
// A weight is its code times its scale. A code has `bits` bits, and is stored with half of its range
// added. A word of 8-bit codes has one in each byte. One of 4-bit codes has the first four in the low
// halves of its bytes, and the next four in the high halves.
defvar TTIR_GroupedWeights = (ins TTIR_Tensor:$words, TTIR_Tensor:$scales, I64Attr:$bits);

def TTIR_UnpackWeightsOp : TTIR_Op<"unpack_weights"> {
  let summary = "Grouped weights as floats, [B, K, N]";
  let description = [{ `zeros` has the shape of the scales, and is taken from each code. }];
  let arguments = !con(TTIR_GroupedWeights, (ins Optional<TTIR_Tensor>:$zeros));
}

def TTIR_QuantizedMatmulOp : TTIR_Op<"quantized_matmul"> {
  let summary = "Quantized rows times grouped weights, [B, M, N] of f32";
  let description = [{
    `codes` is i8 or i16 [B, M, groups, 32], within 127 of 0. `row_scales` is f32 [B, M, groups].
    `offsets` is i32 of that shape, and takes back what the stored half range adds to a group's sum.
  }];
  let arguments = !con((ins TTIR_Tensor:$codes, TTIR_Tensor:$row_scales, TTIR_Tensor:$offsets),
                       TTIR_GroupedWeights);
}

def TTIR_AttendOp : TTIR_Op<"attend"> {
  let summary = "`softmax(body(query key')) value` in f32, over a range of keys for each query";
  let description = [{
    `query` is [B, M, D], `key` [B, T, D] and `value` [B, T, E]. The body takes a product and the
    element of each of `extras`, which are [B, M, T], and yields a score. It must mask the keys
    outside `[begin, end)`, which are i32 [B, M], and may mask any others. A row whose scores are all
    minus infinity gives NaN, unless `masked_rows_are_zero`. With `nan_rows_are_zero`, any row whose
    weights are NaN gives zeros.
  }];
  let arguments = (ins TTIR_Tensor:$query, TTIR_Tensor:$key, TTIR_Tensor:$value, TTIR_Tensor:$begin,
                       TTIR_Tensor:$end, Variadic<TTIR_Tensor>:$extras,
                       BoolAttr:$masked_rows_are_zero, BoolAttr:$nan_rows_are_zero);
  let regions = (region SizedRegion<1>:$body);
}

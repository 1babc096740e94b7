include "compiler/frontends/stablehlo/Base.td"

def StableHLO_ConvolutionOp : StableHLO_Op<"convolution",
    !con((ins StableHLO_Tensor:$lhs, StableHLO_Tensor:$rhs, OptionalAttr<I64ElementsAttr>:$padding),
         StableHLO_ConvAttributes),
    [{`(` operands `)` `dim_numbers` `=` custom<ConvDims>($dimension_numbers) `,` `window` `=`
      custom<Window>($window_strides, $padding, $lhs_dilation, $rhs_dilation, $window_reversal)}]>;

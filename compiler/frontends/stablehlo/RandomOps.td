include "compiler/frontends/stablehlo/Base.td"

def StableHLO_RngOp : StableHLO_Op<"rng",
    (ins StableHLO_Tensor:$a, StableHLO_Tensor:$b, StableHLO_Indices:$shape,
         StableHLO_RngDistributionAttr:$rng_distribution),
    "$a `,` $b `,` $shape `,` `distribution` `=` $rng_distribution">;

def StableHLO_RngBitGeneratorOp : StableHLO_Op<"rng_bit_generator",
    (ins StableHLO_Tensor:$initial_state, StableHLO_RngAlgorithmAttr:$rng_algorithm),
    "$initial_state `,` `algorithm` `=` $rng_algorithm"> {
  let results = (outs StableHLO_Tensor:$output_state, StableHLO_Tensor:$output);
}

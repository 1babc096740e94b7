include "compiler/frontends/stablehlo/Base.td"

class StableHLO_BatchNormOp<string mnemonic, list<string> inputs, list<string> outputs>
    : StableHLO_GenericOp<mnemonic,
          !con(!dag(ins, !listsplat(StableHLO_Tensor, !size(inputs)), inputs),
               (ins F32Attr:$epsilon, StableHLO_Int:$feature_index))> {
  let results = !dag(outs, !listsplat(StableHLO_Tensor, !size(outputs)), outputs);
}

def StableHLO_BatchNormInferenceOp : StableHLO_BatchNormOp<"batch_norm_inference",
    ["input", "scale", "offset", "mean", "variance"], ["result"]>;

def StableHLO_BatchNormTrainingOp : StableHLO_BatchNormOp<"batch_norm_training",
    ["input", "scale", "offset"], ["output", "batch_mean", "batch_var"]>;

def StableHLO_BatchNormGradOp : StableHLO_BatchNormOp<"batch_norm_grad",
    ["input", "scale", "mean", "variance", "grad_output"],
    ["grad_input", "grad_scale", "grad_offset"]>;

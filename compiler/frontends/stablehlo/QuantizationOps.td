include "compiler/frontends/stablehlo/Base.td"

// `expandQuantizedTypes` replaces these before the conversion begins.
class StableHLO_QuantizationOp<string mnemonic>
    : Op<StableHLO_Dialect, mnemonic> {
  let arguments = (ins StableHLO_Tensor:$operand);
  let results = (outs StableHLO_Tensor:$result);
  let assemblyFormat = "$operand attr-dict `:` custom<SameType>(type($operand), type($result))";
  let hasVerifier = 1;
}

def StableHLO_UniformQuantizeOp : StableHLO_QuantizationOp<"uniform_quantize">;
def StableHLO_UniformDequantizeOp : StableHLO_QuantizationOp<"uniform_dequantize">;

// Not in the specification: what is left of the two above. Its tensors hold the storage types of
// `from` and `to`, each of which is a quantized type or a float.
def StableHLO_RequantizeOp : StableHLO_GenericOp<"requantize",
    (ins StableHLO_Tensor:$operand, TypeAttr:$from, TypeAttr:$to)>;

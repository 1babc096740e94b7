include "compiler/frontends/stablehlo/Base.td"

// CHLO's ops whose operands broadcast, and then go to the op named `plain`. One of lower rank is
// aligned by `broadcast_dimensions`, or else as in NumPy.
class CHLO_BroadcastingOp<string mnemonic, string plain, int arity = 2>
    : CHLO_Op<"broadcast_" # mnemonic,
              !con(!dag(ins, !listsplat(StableHLO_Tensor, arity), ?),
                   (ins StableHLO_OptionalInts:$broadcast_dimensions))> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let extraClassDefinition = [{
    bool $cppClass::check(stablehlo::Checker &c) {
      return stablehlo::commonShape(c, *this).has_value();
    }
    stablehlo::Lowered $cppClass::lower(stablehlo::Lowering &b) {
      return stablehlo::lowerBroadcasting(b, *this, "}] # plain # [{");
    }
  }];
}

// One for each binary op of format/elementwise.toml.
include "format/BroadcastingElementwise.td"

def CHLO_Broadcast_compare : CHLO_BroadcastingOp<"compare", "stablehlo.compare">;
def CHLO_Broadcast_next_after : CHLO_BroadcastingOp<"next_after", "chlo.next_after">;
def CHLO_Broadcast_select : CHLO_BroadcastingOp<"select", "stablehlo.select", 3>;

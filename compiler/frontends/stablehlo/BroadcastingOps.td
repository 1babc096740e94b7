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

foreach name = ["add", "and", "atan2", "compare", "complex", "divide", "maximum", "minimum",
                "multiply", "or", "power", "remainder", "shift_left", "shift_right_arithmetic",
                "shift_right_logical", "subtract", "xor"] in
  def CHLO_Broadcast_#name : CHLO_BroadcastingOp<name, "stablehlo." # name>;

foreach name = ["next_after", "polygamma", "zeta"] in
  def CHLO_Broadcast_#name : CHLO_BroadcastingOp<name, "chlo." # name>;

def CHLO_Broadcast_select : CHLO_BroadcastingOp<"select", "stablehlo.select", 3>;

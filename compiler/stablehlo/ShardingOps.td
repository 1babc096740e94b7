include "compiler/stablehlo/Base.td"

// Shardy's annotations say how to spread a program over devices. On one they change nothing.

def Sdy_MeshOp : Op<Sdy_Dialect, "mesh"> {
  let arguments = (ins SymbolNameAttr:$sym_name, AnyAttr:$mesh);
  let assemblyFormat = [{$sym_name `=` custom<Annotation>($mesh, "\"mesh\"") attr-dict}];
}

class Sdy_IdentityOp<string mnemonic> : Source_Op<Sdy_Dialect, mnemonic> {
  let arguments = (ins StableHLO_Tensor:$operand, AnyAttr:$sharding);
  let assemblyFormat = [{
    $operand custom<Annotation>($sharding, "\"sharding\"") attr-dict `:`
    custom<SameType>(type($operand), type($result))
  }];
  let extraClassDefinition = [{
    bool $cppClass::check(stablehlo::Checker &c) {
      return c.type("", "the result", getResult(), getOperand());
    }
    stablehlo::Lowered $cppClass::lower(stablehlo::Lowering &) { return getOperation()->getOperand(0); }
  }];
}

def Sdy_ShardingConstraintOp : Sdy_IdentityOp<"sharding_constraint">;
def Sdy_ReshardOp : Sdy_IdentityOp<"reshard">;

def Sdy_ShardingGroupOp : Source_Op<Sdy_Dialect, "sharding_group"> {
  let arguments = (ins StableHLO_Tensor:$operand, I64Attr:$group_id);
  let results = (outs);
  let assemblyFormat = "$operand `group_id` `` `=` `` $group_id attr-dict `:` type($operand)";
}

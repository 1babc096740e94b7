include "compiler/frontends/stablehlo/Base.td"

// Shardy's ops. A `manual_computation` is JAX's `shard_map`. Outside it each rank has every tensor
// whole, and so the annotations change no value.

def Sdy_MeshOp : Op<Sdy_Dialect, "mesh"> {
  let arguments = (ins SymbolNameAttr:$sym_name, Sdy_Mesh:$mesh);
  let assemblyFormat = "$sym_name `=` $mesh attr-dict";
}

class Sdy_IdentityOp<string mnemonic> : Source_Op<Sdy_Dialect, mnemonic> {
  let arguments = (ins StableHLO_Tensor:$operand, Sdy_Sharding:$sharding);
  let assemblyFormat =
      "$operand $sharding attr-dict `:` custom<SameType>(type($operand), type($result))";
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

def Sdy_Shardings : TypedArrayAttrBase<Sdy_Sharding, "a list of shardings">;

def Sdy_ManualComputationOp : Source_Op<Sdy_Dialect, "manual_computation", [IsolatedFromAbove]> {
  let arguments = (ins Variadic<StableHLO_Tensor>:$inputs, Sdy_Shardings:$in_shardings,
                       Sdy_Shardings:$out_shardings, StrArrayAttr:$manual_axes);
  let results = (outs Variadic<StableHLO_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let hasRegionVerifier = 1;
  let assemblyFormat = [{
    `(` $inputs `)` `in_shardings` `` `=` `` custom<Shardings>($in_shardings)
    `out_shardings` `` `=` `` custom<Shardings>($out_shardings)
    `manual_axes` `` `=` `` custom<Axes>($manual_axes) custom<Body>($body) attr-dict `:`
    functional-type($inputs, $outputs)
  }];
}

def Sdy_ReturnOp : Op<Sdy_Dialect, "return", [Terminator]> {
  let arguments = (ins Variadic<StableHLO_Tensor>:$values);
  let assemblyFormat = "attr-dict $values (`:` type($values)^)?";
}

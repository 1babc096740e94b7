include "compiler/frontends/stablehlo/Base.td"

def StableHLO_ReplicaIdOp : StableHLO_PlainOp<"replica_id", (ins)>;
def StableHLO_PartitionIdOp : StableHLO_PlainOp<"partition_id", (ins)>;

class StableHLO_Collective<string mnemonic, dag attributes> : StableHLO_GenericOp<mnemonic,
    !con((ins Variadic<StableHLO_Tensor>:$inputs, OptionalAttr<StableHLO_Channel>:$channel_handle),
         attributes)> {
  let results = (outs Variadic<StableHLO_Tensor>:$outputs);
}

def StableHLO_AllGatherOp : StableHLO_Collective<"all_gather",
    (ins StableHLO_Int:$all_gather_dim, AnyAttr:$replica_groups, UnitAttr:$use_global_device_ids)>;
def StableHLO_AllToAllOp : StableHLO_Collective<"all_to_all",
    (ins StableHLO_Int:$split_dimension, StableHLO_Int:$concat_dimension, StableHLO_Int:$split_count,
         AnyAttr:$replica_groups)>;
def StableHLO_CollectiveBroadcastOp : StableHLO_Collective<"collective_broadcast",
    (ins AnyAttr:$replica_groups, UnitAttr:$has_dynamic_root)>;
def StableHLO_CollectivePermuteOp : StableHLO_Collective<"collective_permute",
    (ins AnyAttr:$source_target_pairs)>;

let regions = (region SizedRegion<1>:$computation) in {
  def StableHLO_AllReduceOp : StableHLO_Collective<"all_reduce",
      (ins AnyAttr:$replica_groups, UnitAttr:$use_global_device_ids)>;
  def StableHLO_ReduceScatterOp : StableHLO_Collective<"reduce_scatter",
      (ins StableHLO_Int:$scatter_dimension, AnyAttr:$replica_groups, UnitAttr:$use_global_device_ids)>;
  def StableHLO_CollectiveReduceOp : StableHLO_Collective<"collective_reduce",
      (ins AnyAttr:$replica_groups, UnitAttr:$use_global_device_ids, UnitAttr:$has_dynamic_root)>;
}

// How StableHLO's tests call a function on each rank. Every rank gets the results of all.
def Interpreter_RunParallelOp : Source_Op<Interpreter_Dialect, "run_parallel"> {
  let arguments = (ins Variadic<StableHLO_Value>:$inputs, ArrayAttr:$programs);
  let results = (outs Variadic<StableHLO_Value>:$outputs);
}

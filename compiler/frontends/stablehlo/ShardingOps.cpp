#include "compiler/frontends/stablehlo/Sharding.h"

using namespace mlir;

namespace tenon::sdy {

using namespace stablehlo; // For the generated parsers and printers too.

namespace {

ParseResult parseBody(OpAsmParser &parser, Region &body) {
  SmallVector<OpAsmParser::Argument> arguments;
  return failure(parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren, true) ||
                 parser.parseRegion(body, arguments, /*enableNameShadowing=*/true));
}

void printBody(OpAsmPrinter &printer, Operation *, Region &body) {
  printer << '(';
  llvm::interleaveComma(body.getArguments(), printer,
                        [&](BlockArgument argument) { printer.printRegionArgument(argument); });
  printer << ") ";
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}

/// Cuts `tensor` to this rank's shard, or joins the shards.
Value reshard(Lowering &b, ManualComputationOp op, Value tensor, Attribute annotation, bool joins) {
  auto sharding = cast<ShardingAttr>(annotation);
  MeshAttr mesh = meshOf(sharding, op);
  Checker c(op);
  if (!c.equal("", "the rank of a sharding", std::ssize(sharding.getDims()), rankOf(tensor)))
    return {};
  for (auto [dim, names] : llvm::enumerate(sharding.getDims())) {
    Dims axes;
    for (Attribute name : names) {
      if (!c.require("", mesh.find(name).has_value(), name, " is not a whole axis of the mesh"))
        return {};
      if (llvm::is_contained(op.getManualAxes(), name))
        axes.push_back(*mesh.find(name));
    }
    if (!c.unique("", "the axes of a dimension", axes))
      return {};
    tensor = cutOrJoin(b, op, tensor, dim, devicesAlong(mesh, axes), joins);
    if (!tensor)
      return {};
  }
  return tensor;
}

} // namespace

Value cutOrJoin(Lowering &b, Operation *op, Value tensor, int64_t dim, const ttir::Groups &devices,
                bool joins) {
  // The devices are partitions, and each replica has its own.
  ttir::Groups ranks;
  for (int64_t replica : llvm::seq(b.grid.replicas))
    for (Dims group : devices) {
      for (int64_t &partition : group)
        partition += replica * b.grid.partitions;
      ranks.push_back(group);
    }
  ttir::Collectives all(b, ranks);
  bool fits = joins ? isTensor(typeOf(tensor).clone(join({all.size(), staticShapeOf(tensor)})))
                    : staticShapeOf(tensor)[dim] % all.size() == 0;
  if (!Checker(op).require("", fits, "dimension ", dim, " of ", tensor.getType(), " does not fit ",
                           all.size(), " shards"))
    return {};
  return joins ? all.allGather(tensor, dim) : all.partition(tensor, dim);
}

bool ShardingGroupOp::check(Checker &) { return true; }
Lowered ShardingGroupOp::lower(Lowering &) { return Values(); }

bool ManualComputationOp::check(Checker &) { return true; }

LogicalResult ManualComputationOp::verifyRegions() {
  Checker c(*this);
  Operation *exit = getBody().front().empty() ? nullptr : &getBody().front().back();
  return success(
      c.require("",
                isa_and_present<ReturnOp>(exit) &&
                    llvm::all_of(getBody().getArgumentTypes(), isTensor),
                "its body must take tensors, and end with sdy.return") &&
      c.equal("", "the number of in_shardings", getInShardings().size(), getNumOperands()) &&
      c.equal("", "the number of arguments", getBody().getNumArguments(), getNumOperands()) &&
      c.equal("", "the number of out_shardings", getOutShardings().size(), getNumResults()) &&
      c.equal("", "the number of returned values", exit->getNumOperands(), getNumResults()));
}

Lowered ManualComputationOp::lower(Lowering &b) {
  Values shards, results;
  for (auto [input, sharding] : llvm::zip(getInputs(), getInShardings())) {
    Value shard = reshard(b, *this, input, sharding, /*joins=*/false);
    if (!shard)
      return std::nullopt;
    shards.push_back(shard);
  }
  if (!Checker(*this).types("", "the body's arguments", getBody().getArgumentTypes(),
                            TypeRange(shards)))
    return std::nullopt;
  Lowered own = b.inlineRegion(getBody(), shards);
  if (!own)
    return std::nullopt;
  for (auto [shard, sharding] : llvm::zip(*own, getOutShardings())) {
    Value whole = reshard(b, *this, shard, sharding, /*joins=*/true);
    if (!whole)
      return std::nullopt;
    results.push_back(whole);
  }
  return results;
}

} // namespace tenon::sdy

#include "compiler/frontends/stablehlo/ShardingOps.inc"

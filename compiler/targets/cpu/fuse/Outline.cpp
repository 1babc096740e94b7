#include "compiler/program/ir/Ops.h"
#include "compiler/targets/cpu/Stages.h"
#include "compiler/targets/cpu/fuse/Fusion.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

class Outliner {
public:
  Outliner(ModuleOp kernels, const Target &target) : kernels(kernels), target(target) {}

  void outline(Block &block) {
    std::vector<Group> groups = fuse(block, target.cacheBytes);
    SmallVector<SmallVector<Value>> inputs = llvm::map_to_vector(groups, inputsOf);
    DenseSet<Value> shared;
    DenseSet<Operation *> fused;
    for (auto [group, own] : llvm::zip(groups, inputs)) {
      shared.insert_range(own);
      for (const Nest &nest : group.nests)
        fused.insert_range(nest.ops);
    }
    // A reshape that the library or a scatter needs stays behind, and needs its operand in turn.
    auto isNeeded = [&](Value value) {
      return shared.contains(value) ||
             llvm::any_of(value.getUsers(), [&](Operation *user) { return !fused.contains(user); });
    };
    for (Operation &op : llvm::reverse(block))
      if (isa<ttir::ReshapeOp>(op) && isNeeded(op.getResult(0)))
        shared.insert(op.getOperand(0));

    SmallVector<std::pair<Value, Value>> replacements;
    for (auto [group, own] : llvm::zip(groups, inputs)) {
      SmallVector<Value> outputs;
      for (const Nest &nest : group.nests)
        if (group.nests.size() == 1 || isNeeded(nest.root->getResult(0)))
          llvm::append_range(outputs, nest.root->getResults());
      for (auto [old, fresh] : llvm::zip_equal(outputs, call(group, own, outputs).getResults()))
        replacements.emplace_back(old, fresh);
    }
    for (auto [old, fresh] : replacements)
      old.replaceAllUsesWith(fresh);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (!isa<program::KernelOp>(op) && isOpTriviallyDead(&op))
        op.erase();
    sortTopologically(&block);
  }

private:
  /// A scatter's inputs come first, each to be updated in place, and again if it also reads them.
  static SmallVector<Value> inputsOf(const Group &group) {
    SetVector<Value> inputs;
    for (const Nest &nest : group.nests)
      inputs.insert_range(nest.inputs);
    for (const Nest &nest : group.nests)
      inputs.remove(nest.root->getResult(0));
    SmallVector<Value> all(updatedBy(group.nests.front().root));
    llvm::append_range(all, inputs);
    return all;
  }

  program::KernelOp call(const Group &group, ArrayRef<Value> inputs, ArrayRef<Value> outputs) {
    Operation *last = group.nests.back().root;
    Location location = (group.nests.back().anchor ? group.nests.back().anchor : last)->getLoc();
    OpBuilder builder(last);
    size_t updated = updatedBy(last).size();
    auto tied = updated ? builder.getDenseI64ArrayAttr(llvm::to_vector(llvm::seq<int64_t>(updated)))
                        : nullptr;
    auto kernel = program::KernelOp::create(builder, location, ValueRange(outputs).getTypes(),
                                            inputs, define(group, inputs, outputs, location), 1, 0,
                                            tied, false, nullptr);
    describe(group, kernel);
    return kernel;
  }

  /// What `tenon profile` and `tenon inspect` say of a kernel.
  static void describe(const Group &group, program::KernelOp kernel) {
    SetVector<StringRef> names;
    int64_t operations = 0;
    for (const Nest &nest : group.nests)
      for (Operation *op : nest.ops) {
        if (roleOf(op) != Role::View || op == nest.root)
          names.insert(op->getName().stripDialect());
        if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
          operations += 2 * sizeOf(dot) * shapeOf(dot.getRhs())[1];
        else if (isa<ElementwiseOp>(op))
          operations += sizeOf(op->getResult(0));
        else if (op == nest.anchor)
          operations += sizeOf(op->getOperand(0));
      }
    kernel.setOps(llvm::join(names, " "));
    kernel.setOperations(operations);
  }

  /// Gives the name of a function for the group. Layers of one shape share theirs.
  StringRef define(const Group &group, ValueRange inputs, ValueRange outputs, Location location) {
    OpBuilder builder(kernels.getContext());
    OwningOpRef<func::FuncOp> function = func::FuncOp::create(
        location, "", builder.getFunctionType(inputs.getTypes(), outputs.getTypes()));
    if (group.nests.size() > 1)
      (*function)->setAttr(partsAttr, builder.getI64IntegerAttr(group.parts));
    Block *body = function->addEntryBlock();
    builder.setInsertionPointToStart(body);
    size_t updated = updatedBy(group.nests.front().root).size();
    IRMapping mapping;
    mapping.map(inputs.drop_front(updated), body->getArguments().drop_front(updated));
    for (const Nest &nest : group.nests) {
      Operation *copy = nullptr;
      for (Operation *op : nest.ops)
        if (!mapping.contains(op))
          copy = builder.clone(*op, mapping);
      copy->setAttr(rootAttr, builder.getUnitAttr());
      copy->setOperands(0, updated, body->getArguments().take_front(updated));
    }
    func::ReturnOp::create(builder, location, llvm::map_to_vector(outputs, [&](Value output) {
                             return mapping.lookup(output);
                           }));

    std::string text;
    llvm::raw_string_ostream stream(text);
    function->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
    StringRef &name = names[text];
    if (name.empty()) {
      function->setName(("kernel" + Twine(names.size() - 1)).str());
      name = function->getName();
      kernels.push_back(function.release());
    }
    return name;
  }

  ModuleOp kernels;
  const Target &target;
  llvm::StringMap<StringRef> names;
};

} // namespace

LogicalResult outlineKernels(ModuleOp module, const Target &target) {
  SmallVector<Block *> blocks;
  module.walk<WalkOrder::PreOrder>([&](Block *block) {
    if (roleOf(block->getParentOp()) != Role::Alone && block != module.getBody())
      blocks.push_back(block);
  });
  auto kernels = ModuleOp::create(module.getLoc(), kernelModuleName);
  module.push_back(kernels);
  Outliner outliner(kernels, target);
  // Inner blocks first: a dead loop goes with its outer block's dead ops.
  for (Block *block : llvm::reverse(blocks))
    outliner.outline(*block);
  return success();
}

} // namespace tenon::cpu

#include "compiler/program/ir/Ops.h"
#include "compiler/program/plan/MemoryPlan.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon {
namespace {

/// Whether `user` may run once `op` is done, in the same iteration of any loop around both.
bool runsAfter(Operation *user, Operation *op) {
  for (; !isa<func::FuncOp>(op); op = op->getParentOp())
    if (Operation *peer = op->getBlock()->findAncestorOpInBlock(*user))
      return op->isBeforeInBlock(peer);
  return false;
}

bool anyUse(ArrayRef<Value> values, function_ref<bool(OpOperand &)> holds) {
  return llvm::any_of(llvm::reverse(values),
                      [&](Value value) { return llvm::any_of(value.getUses(), holds); });
}

/// An elementwise op or kernel may write over an operand that has the layout of its result.
bool readsBeforeWriting(OpOperand &use) {
  Operation *op = use.getOwner();
  auto kernel = dyn_cast<program::KernelOp>(op);
  return (isa<ElementwiseOp>(op) || (kernel && kernel.getPointwise())) &&
         shapeOf(use.get()) == shapeOf(op->getResult(0)) &&
         bytesOf(use.get()) == bytesOf(op->getResult(0));
}

class Assigner {
public:
  MemoryPlan run(func::FuncOp function) && {
    for (BlockArgument argument : function.getArguments()) {
      unsigned index = argument.getArgNumber();
      bool donated = static_cast<bool>(function.getArgAttr(index, program::donatedAttr));
      put(argument, add({.space = fb::Space::Input, .index = index, .writable = donated}));
    }
    function.walk([&](program::CheckOp check) { lastCheck = check; });
    visit(function.front());

    Operation *exit = function.front().getTerminator();
    SmallVector<Storage *> homes;
    for (OpOperand &result : exit->getOpOperands()) {
      Storage *storage = of(result.get());
      bool staysInInput = storage->space == fb::Space::Input && storage->writable &&
                          !llvm::is_contained(homes, storage);
      homes.push_back(staysInInput
                          ? storage
                          : add({.space = fb::Space::Result, .index = result.getOperandNumber()}));
    }
    deliver(exit, homes);
    return std::move(plan);
  }

private:
  Storage *of(Value value) const { return plan.storageOf.at(value); }
  Storage *add(const Storage &storage) { return &plan.storages.emplace_back(storage); }
  Storage *fresh(Value value) {
    return add({.bytes = bytesOf(value), .birth = value.getDefiningOp(), .loop = loop});
  }

  void put(Value value, Storage *storage) {
    plan.storageOf[value] = storage;
    storage->values.push_back(value);
  }

  /// Makes `operand` a copy of itself, in `home` or else in new memory.
  Storage *copy(OpOperand &operand, Storage *home = nullptr) {
    OpBuilder builder(operand.getOwner());
    Value source = operand.get();
    operand.set(
        program::CopyOp::create(builder, operand.getOwner()->getLoc(), source.getType(), source));
    put(operand.get(), home ? home : fresh(operand.get()));
    return of(operand.get());
  }

  /// The values that ops from here on may use. Leaving out the rest keeps a long chain of updates
  /// from taking quadratic time.
  ArrayRef<Value> pending(const Storage &storage) const {
    return ArrayRef(storage.values).drop_front(overwritten.lookup(&storage));
  }

  /// Whether a check may yet end the run once `op` has begun.
  bool mayFailFrom(Operation *op) const {
    if (!lastCheck)
      return false;
    Block &body = lastCheck->getParentOfType<func::FuncOp>().front();
    return !body.findAncestorOpInBlock(*lastCheck)
                ->isBeforeInBlock(body.findAncestorOpInBlock(*op));
  }

  bool isFreeAfter(const Storage &storage, Operation *op) const {
    // A run that fails leaves the caller's inputs as they were.
    if (storage.space == fb::Space::Input && mayFailFrom(op))
      return false;
    return storage.writable && storage.loop == loop &&
           !anyUse(pending(storage), [&](OpOperand &use) { return runsAfter(use.getOwner(), op); });
  }

  /// A storage that holds `operand` and that its op may overwrite.
  Storage *claim(OpOperand &operand) {
    Operation *op = operand.getOwner();
    Storage *storage = of(operand.get());
    auto isOtherRead = [&](OpOperand &use) {
      return &use != &operand && op->isAncestor(use.getOwner());
    };
    if (!isFreeAfter(*storage, op) || anyUse(pending(*storage), isOtherRead))
      return copy(operand);
    // In a branch, the other branches may yet read what is overwritten here.
    if (!op->getParentOfType<program::CaseOp>())
      overwritten[storage] = storage->values.size();
    return storage;
  }

  void visit(Block &block) {
    for (Operation &op : block) {
      if (auto loop = dyn_cast<program::WhileOp>(op)) {
        visitWhile(loop);
      } else if (auto choice = dyn_cast<program::CaseOp>(op)) {
        visitCase(choice);
      } else if (auto view = dyn_cast<program::ReshapeOp>(op)) {
        put(view, of(view.getInput()));
      } else if (auto constant = dyn_cast<program::ConstantOp>(op)) {
        put(constant, add({.space = fb::Space::Weights, .birth = constant, .writable = false}));
      } else {
        auto kernel = dyn_cast<program::KernelOp>(op);
        for (OpResult result : op.getResults()) {
          int64_t tied =
              kernel && kernel.getTied() ? (*kernel.getTied())[result.getResultNumber()] : -1;
          put(result, tied < 0 ? fresh(result) : claim(op.getOpOperand(tied)));
        }
      }
    }
  }

  /// A carried value has one storage, from the operand through both regions to the result.
  void visitWhile(program::WhileOp op) {
    SmallVector<Storage *> carried;
    for (OpOperand &init : op->getOpOperands())
      carried.push_back(claim(init));
    for (Region &region : op->getRegions())
      for (auto [argument, storage] : llvm::zip(region.getArguments(), carried))
        put(argument, storage);
    {
      llvm::SaveAndRestore outside(loop, &op.getCond());
      visit(loop->front());
      loop = &op.getBody();
      for (Storage *storage : carried)
        storage->loop = loop;
      visit(loop->front());
      deliver(loop->front().getTerminator(), carried);
    }
    for (auto [result, storage] : llvm::zip(op.getResults(), carried)) {
      storage->loop = loop;
      put(result, storage);
    }
  }

  /// Where a branch passes on or updates a dead tensor from outside, the result takes its storage.
  void visitCase(program::CaseOp op) {
    for (Region &branch : op.getBranches())
      visit(branch.front());
    SmallVector<Storage *> homes;
    for (OpResult result : op.getResults()) {
      Storage *home = nullptr;
      for (Region &branch : op.getBranches()) {
        Storage *storage = of(branch.front().back().getOperand(result.getResultNumber()));
        bool isOutside = !storage->birth || !op->isAncestor(storage->birth);
        if (!home && isOutside && isFreeAfter(*storage, op) && !llvm::is_contained(homes, storage))
          home = storage;
      }
      homes.push_back(home ? home : fresh(result));
    }
    for (Region &branch : op.getBranches())
      deliver(branch.front().getTerminator(), homes);
    for (auto [result, home] : llvm::zip(op.getResults(), homes))
      put(result, home);
  }

  /// Leaves each operand of a terminator in its home, by computing it there if nothing reads the
  /// home's old contents afterwards.
  void deliver(Operation *exit, ArrayRef<Storage *> homes) {
    Block *block = exit->getBlock();
    auto inBlock = [&](Operation *op) { return op ? block->findAncestorOpInBlock(*op) : nullptr; };

    // A value may lie in another's home, so all are read before any home is written.
    SmallPtrSet<Storage *, 8> taken;
    for (auto [operand, home] : llvm::zip(exit->getOpOperands(), homes)) {
      Storage *storage = of(operand.get());
      bool isOwn = storage->space == fb::Space::Arena && inBlock(storage->birth) &&
                   taken.insert(storage).second;
      if (storage != home && !isOwn)
        copy(operand);
    }
    for (auto [operand, home] : llvm::zip(exit->getOpOperands(), homes)) {
      Storage *storage = of(operand.get());
      if (storage == home)
        continue;
      Operation *writer = inBlock(storage->birth);
      auto wouldBeOverwritten = [&](OpOperand &use) {
        Operation *reader = inBlock(use.getOwner());
        return reader == writer ? !readsBeforeWriting(use) || use.getOwner() != writer
                                : reader && writer->isBeforeInBlock(reader);
      };
      if (anyUse(home->values, wouldBeOverwritten))
        copy(operand, home);
      else
        for (Value value : std::exchange(storage->values, {}))
          put(value, home);
    }
  }

  MemoryPlan plan;
  Region *loop = nullptr;
  Operation *lastCheck = nullptr;
  /// How many of each storage's first values have been overwritten.
  DenseMap<const Storage *, size_t> overwritten;
};

} // namespace

MemoryPlan assignStorage(func::FuncOp function) { return Assigner().run(function); }

} // namespace tenon

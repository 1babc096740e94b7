// Bufferization: decides in one pass, in the program's order, which tensors share memory.
//
// A result gets a new storage, unless it is a view or updates an operand in place. An update
// *claims* its operand's storage, and is given a copy if anything still needs the old contents. An
// operand of a terminator has a *home*, where it must end up: a loop's carried value, a branch's
// result, or the caller's memory. It is computed right there if it can be, and is copied there
// otherwise.
#include "compiler/program/ir/Ops.h"
#include "compiler/program/plan/MemoryPlan.h"
#include "compiler/support/Constants.h"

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
  bool isPointwise = isa<ElementwiseOp>(op) || (kernel && kernel.getPointwise());
  if (!isPointwise)
    return false;
  Value result = op->getResult(0);
  return shapeOf(use.get()) == shapeOf(result) && bytesOf(use.get()) == bytesOf(result);
}

/// The operand that `result` updates in place, or null.
OpOperand *tiedOperand(OpResult result) {
  auto kernel = dyn_cast<program::KernelOp>(result.getOwner());
  if (!kernel || !kernel.getTied())
    return nullptr;
  int64_t number = (*kernel.getTied())[result.getResultNumber()];
  return number < 0 ? nullptr : &kernel->getOpOperand(number);
}

/// The memory of a variable outlives the run, and so may be left with no result but its next value.
bool mayHold(func::FuncOp function, unsigned input, unsigned result) {
  bool isOwn = function.getNumArguments() - input == function.getNumResults() - result;
  return isOwn || !function.getArgAttr(input, variableAttr);
}

class Assigner {
public:
  MemoryPlan run(func::FuncOp function) && {
    for (BlockArgument argument : function.getArguments()) {
      unsigned index = argument.getArgNumber();
      bool donated = static_cast<bool>(function.getArgAttr(index, program::donatedAttr));
      put(argument, add({.space = fb::Space::Input, .index = index, .writable = donated}));
    }
    function.walk([&](Operation *op) {
      if (isa<program::CheckOp, program::CallbackOp>(op))
        lastCheck = op;
    });
    visit(function.front());

    Operation *exit = function.front().getTerminator();
    SmallVector<Storage *> homes;
    for (OpOperand &result : exit->getOpOperands()) {
      Storage *storage = of(result.get());
      bool staysInInput = storage->space == fb::Space::Input && storage->writable &&
                          !llvm::is_contained(homes, storage) &&
                          mayHold(function, storage->index, result.getOperandNumber());
      if (staysInInput)
        homes.push_back(storage);
      else
        homes.push_back(add({.space = fb::Space::Result, .index = result.getOperandNumber()}));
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
    Value copied =
        program::CopyOp::create(builder, operand.getOwner()->getLoc(), source.getType(), source);
    operand.set(copied);
    Storage *storage = home ? home : fresh(copied);
    put(copied, storage);
    return storage;
  }

  /// The values that ops from here on may use. Leaving out the rest keeps a long chain of updates
  /// from taking quadratic time.
  ArrayRef<Value> pending(const Storage &storage) const {
    return ArrayRef(storage.values).drop_front(overwritten.lookup(&storage));
  }

  /// Whether a check or a callback may yet end the run once `op` has begun.
  bool mayFailFrom(Operation *op) const {
    if (!lastCheck)
      return false;
    Block &body = lastCheck->getParentOfType<func::FuncOp>().front();
    Operation *aroundCheck = body.findAncestorOpInBlock(*lastCheck);
    Operation *aroundOp = body.findAncestorOpInBlock(*op);
    return !aroundCheck->isBeforeInBlock(aroundOp);
  }

  bool isFreeAfter(const Storage &storage, Operation *op) const {
    // A run that fails leaves the caller's inputs as they were.
    if (storage.space == fb::Space::Input && mayFailFrom(op))
      return false;
    if (!storage.writable || storage.loop != loop)
      return false;
    return !anyUse(pending(storage), [&](OpOperand &use) { return runsAfter(use.getOwner(), op); });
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
      } else if (auto composite = dyn_cast<program::CompositeOp>(op)) {
        visitComposite(composite);
      } else if (auto view = dyn_cast<program::ReshapeOp>(op)) {
        put(view, of(view.getInput()));
      } else if (auto constant = dyn_cast<program::ConstantOp>(op)) {
        put(constant, add({.space = fb::Space::Weights,
                           .bytes = bytesOf(constant),
                           .birth = constant,
                           .writable = false}));
      } else {
        for (OpResult result : op.getResults()) {
          OpOperand *tied = tiedOperand(result);
          put(result, tied ? claim(*tied) : fresh(result));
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
      visit(op.getCond().front());
      loop = &op.getBody();
      for (Storage *storage : carried)
        storage->loop = loop;
      Block &body = op.getBody().front();
      visit(body);
      deliver(body.getTerminator(), carried);
    }
    for (auto [result, storage] : llvm::zip(op.getResults(), carried)) {
      storage->loop = loop;
      put(result, storage);
    }
  }

  /// Where a branch passes on or updates a dead tensor from outside, the result takes its storage.
  Storage *homeOfResult(program::CaseOp op, OpResult result, ArrayRef<Storage *> taken) {
    for (Region &branch : op.getBranches()) {
      Operation *exit = branch.front().getTerminator();
      Storage *storage = of(exit->getOperand(result.getResultNumber()));
      bool isOutside = !storage->birth || !op->isAncestor(storage->birth);
      if (isOutside && isFreeAfter(*storage, op) && !llvm::is_contained(taken, storage))
        return storage;
    }
    return fresh(result);
  }

  void visitCase(program::CaseOp op) {
    for (Region &branch : op.getBranches())
      visit(branch.front());
    SmallVector<Storage *> homes;
    for (OpResult result : op.getResults())
      homes.push_back(homeOfResult(op, result, homes));
    for (Region &branch : op.getBranches())
      deliver(branch.front().getTerminator(), homes);
    for (auto [result, home] : llvm::zip(op.getResults(), homes))
      put(result, home);
  }

  /// The result is where the body leaves it, and so must outlive the body.
  void visitComposite(program::CompositeOp op) {
    Block &body = op.getBody().front();
    visit(body);
    Storage *storage = of(body.getTerminator()->getOperand(0));
    if (storage->space == fb::Space::Arena && op->isAncestor(storage->birth))
      storage->birth = op;
    put(op.getResult(), storage);
  }

  /// Leaves each operand of a terminator in its home, by computing it there if nothing reads the
  /// home's old contents afterwards.
  void deliver(Operation *exit, ArrayRef<Storage *> homes) {
    Block *block = exit->getBlock();
    auto inBlock = [&](Operation *op) { return op ? block->findAncestorOpInBlock(*op) : nullptr; };

    // A value may lie in another's home, so all are read before any home is written.
    SmallPtrSet<Storage *, 8> seen;
    for (auto [operand, home] : llvm::zip(exit->getOpOperands(), homes)) {
      Storage *storage = of(operand.get());
      bool isMadeHere = storage->space == fb::Space::Arena && inBlock(storage->birth);
      bool isFirstUse = seen.insert(storage).second;
      bool canMove = isMadeHere && isFirstUse;
      if (storage != home && !canMove)
        copy(operand);
    }
    for (auto [operand, home] : llvm::zip(exit->getOpOperands(), homes)) {
      Storage *storage = of(operand.get());
      if (storage == home)
        continue;
      Operation *writer = inBlock(storage->birth);
      auto wouldBeOverwritten = [&](OpOperand &use) {
        Operation *reader = inBlock(use.getOwner());
        if (reader == writer)
          return use.getOwner() != writer || !readsBeforeWriting(use);
        return reader && writer->isBeforeInBlock(reader);
      };
      if (anyUse(home->values, wouldBeOverwritten)) {
        copy(operand, home);
        continue;
      }
      for (Value value : storage->values)
        put(value, home);
      storage->values.clear();
    }
  }

  MemoryPlan plan;
  /// The innermost loop region around the op that is being visited.
  Region *loop = nullptr;
  Operation *lastCheck = nullptr;
  /// How many of each storage's first values have been overwritten.
  DenseMap<const Storage *, size_t> overwritten;
};

} // namespace

MemoryPlan assignStorage(func::FuncOp function) { return Assigner().run(function); }

} // namespace tenon

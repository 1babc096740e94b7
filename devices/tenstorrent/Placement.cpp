#include "devices/tenstorrent/Placement.h"

#include "runtime/Commands.h"

#include <map>

namespace tenon::device {
namespace {

class CrossingCounter {
public:
  CrossingCounter(const fb::Program &program, const Setup &setup)
      : program(program), setup(setup) {}

  void visit(const fb::Block &block) {
    forEachCall(block, program, setup, [&](const Call &call) { visit(call); });
  }

  int64_t count = 0;

private:
  enum class Side : uint8_t { Host, Device };

  void visit(const Call &call) {
    const fb::Command &command = call.command;
    if (const fb::WhileOp *loop = command.op_as_WhileOp()) {
      visit(*loop->condition());
      read(command.inputs()->Get(0), Side::Host);
      visit(*loop->body());
      return;
    }
    Side side = call.declinedBecause.empty() ? Side::Device : Side::Host;
    for (size_t i = 0; i < command.inputs()->size(); ++i) {
      // TT-NN rearranges a convolution's weights on the host.
      bool isFilter = command.op_as_ConvolutionOp() && i > 0;
      read(command.inputs()->Get(i), isFilter ? Side::Host : side);
    }
    for (uint32_t number : *command.outputs())
      onlyOn[placeOf(*program.tensors()->Get(number))] = side;
    for (const fb::Block *branch :
         call.declinedBecause.empty() ? Blocks() : runtime::blocksOf(command))
      visit(*branch);
  }

  void read(uint32_t number, Side reader) {
    auto found = onlyOn.find(placeOf(*program.tensors()->Get(number)));
    if (found == onlyOn.end() || found->second == reader)
      return;
    ++count;
    onlyOn.erase(found);
  }

  using Blocks = std::vector<const fb::Block *>;
  const fb::Program &program;
  const Setup &setup;
  /// The computed tensors that have not crossed yet.
  std::map<Place, Side> onlyOn;
};

} // namespace

Place placeOf(const fb::Tensor &tensor) {
  return {tensor.space(), tensor.index(), tensor.offset()};
}

void forEachCall(const fb::Block &block, const fb::Program &program, const Setup &setup,
                 const std::function<void(const Call &)> &visit) {
  for (const fb::Command *command : *block.commands()) {
    Call call(*command, program, setup);
    const fb::CompositeOp *composite = command->op_as_CompositeOp();
    if (composite && !call.declinedBecause.empty())
      forEachCall(*composite->body(), program, setup, visit);
    else
      visit(call);
  }
}

int64_t countCrossings(const fb::Program &program, const Setup &setup) {
  CrossingCounter counter(program, setup);
  counter.visit(*program.body());
  return counter.count;
}

} // namespace tenon::device

#include "compiler/program/write/Commands.h"

#include "compiler/program/ir/Ops.h"
#include "compiler/support/Constants.h"
#include "format/Collectives.h"
#include "format/LinearAlgebra.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon {
namespace {

fb::Scalar toScalar(TypedAttr scalar) { return {scalarBits(scalar).getZExtValue(), 0}; }

template <class Params>
CommandOp movement(flatbuffers::FlatBufferBuilder &out, flatbuffers::Offset<Params> params) {
  return fb::CreateDataMovementOp(out, fb::DataMovementOpParamsTraits<Params>::enum_value,
                                  params.Union());
}

} // namespace

CommandOp writeOp(flatbuffers::FlatBufferBuilder &out, Formulas &formulas, Operation *op) {
  auto ints = [&](ArrayRef<int64_t> values) {
    return out.CreateVector(values.data(), values.size());
  };
  auto reduction = [&](EltwiseOpType combiner) {
    return [&, combiner](auto op) {
      return fb::CreateReductionOp(out, combiner, ints(op.getDimArg()));
    };
  };
  return TypeSwitch<Operation *, CommandOp>(op)
      .Case([&](program::ClampOp op) {
        fb::Scalar min = toScalar(op.getMin()), max = toScalar(op.getMax());
        return fb::CreateEltwiseOp(out, op.getKind(), fb::EltwiseOpParams::ClampOpParams,
                                   fb::CreateClampOpParams(out, &min, &max).Union());
      })
      .Case([&](ElementwiseOp op) { return fb::CreateEltwiseOp(out, op.getKind()); })
      .Case([&](program::MatmulOp op) {
        int64_t rows = rankOf(op.getA()) - 2, columns = rows + 1;
        auto batch = ints(llvm::to_vector(llvm::seq(rows)));
        return fb::CreateMatmulOp(out, batch, ints(op.getTransposeA() ? rows : columns), batch,
                                  ints(op.getTransposeB() ? columns : rows));
      })
      .Case([&](program::Conv2dOp op) {
        return fb::CreateConvolutionOp(out, ints(op.getStride()), ints(op.getPadding()),
                                       ints(op.getDilation()), op.getGroups());
      })
      .Case([&](program::MaxPool2dOp op) {
        return fb::CreatePoolingOp(out, EltwiseOpType::Maximum, ints(op.getKernelSize()),
                                   ints(op.getStride()), ints(op.getPadding()),
                                   ints(op.getDilation()));
      })
      .Case<program::SumOp>(reduction(EltwiseOpType::Add))
      .Case<program::ProdOp>(reduction(EltwiseOpType::Multiply))
      .Case<program::MaxOp>(reduction(EltwiseOpType::Maximum))
      .Case<program::MinOp>(reduction(EltwiseOpType::Minimum))
      .Case([&](program::CopyOp) { return movement(out, fb::CreateCopyOpParams(out)); })
      .Case([&](program::RepeatOp) { return movement(out, fb::CreateBroadcastOpParams(out)); })
      .Case([&](program::EmbeddingOp) { return movement(out, fb::CreateEmbeddingOpParams(out)); })
      .Case([&](program::PermuteOp op) {
        return movement(out, fb::CreatePermuteOpParams(out, ints(op.getPermutation())));
      })
      .Case([&](program::SliceStaticOp op) {
        return movement(out,
                        fb::CreateSliceOpParams(out, ints(op.getBegins()), ints(op.getStep())));
      })
      .Case([&](program::ConcatOp op) {
        return movement(out, fb::CreateConcatOpParams(out, op.getDim()));
      })
      .Case([&](program::PadOp op) {
        fb::Scalar value = toScalar(op.getValue());
        return movement(out, fb::CreatePadOpParams(out, ints(op.getPadding()), &value));
      })
      .Case([&](program::ArangeOp op) {
        return movement(out, fb::CreateArangeOpParams(out, op.getStart(), op.getStep(), 0));
      })
      .Case([&](program::ReverseOp op) {
        return movement(out, fb::CreateReverseOpParams(out, ints(op.getDimensions())));
      })
      .Case([&](program::WindowsOp op) {
        return movement(
            out, fb::CreateWindowsOpParams(out, ints(op.getStrides()), ints(op.getDilations())));
      })
      .Case([&](program::GatherSlicesOp op) {
        return movement(out, fb::CreateGatherSlicesOpParams(out, ints(op.getDims())));
      })
      .Case([&](program::LinearAlgebraOp op) {
        auto target =
            op->getParentOfType<ModuleOp>()->getAttrOfType<StringAttr>(program::targetAttr);
        bool isTuned = target && target == "cpu";
        return fb::CreateLinearAlgebraOp(out, *findLinearAlgebraOp(op.getKind()), isTuned);
      })
      .Case([&](program::CollectiveOp op) {
        return fb::CreateCollectiveOp(out, *findCollectiveOp(op.getKind()),
                                      out.CreateVector(op.getGroups().vec()), op.getGroupSize());
      })
      .Case([&](program::CheckOp op) {
        auto message = out.CreateSharedString(op.getMessage().str());
        auto kind = out.CreateSharedString(op.getKind().value_or("").str());
        return fb::CreateCheckOp(out, message, kind);
      })
      .Case([&](program::CallbackOp op) {
        auto label = out.CreateSharedString(op.getLabel().str());
        return fb::CreateCallbackOp(out, op.getNumber(), label, op.getOnEachRank());
      })
      .Case([&](program::KernelOp op) {
        return fb::CreateKernelOp(out, out.CreateSharedString(op.getSymbol().str()),
                                  formulas.store(op.getTasks()),
                                  formulas.store(op.getScratchBytes()),
                                  out.CreateSharedString(op.getOps().value_or("").str()),
                                  formulas.store(op.getOperations()));
      })
      .Case([&](program::ObserveOp op) {
        std::vector<std::string> places;
        llvm::append_range(places, llvm::map_range(op.getPlaces().getAsValueRange<StringAttr>(),
                                                   std::mem_fn(&StringRef::str)));
        return fb::CreateObserveOp(out, op.getNumber(), op.getCount(),
                                   out.CreateSharedString(op.getOpName().str()),
                                   out.CreateVectorOfStrings(places));
      })
      .DefaultUnreachable("the schema has every command");
}

} // namespace tenon

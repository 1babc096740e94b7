// Reads and verifies a binary model. The seeds, and the readers that are instrumented, choose the
// kind.
#include "compiler/driver/Phases.h"
#include "compiler/frontends/registry/Registry.h"
#include "tests/robustness/Fuzz.h"

#include "mlir/IR/Diagnostics.h"

using namespace tenon;

/// MLIR is not instrumented, and so does not undo what its inline allocators poison.
extern "C" const char *__asan_default_options() { // NOLINT(bugprone-reserved-identifier)
  return "allow_user_poisoning=0:detect_container_overflow=0:detect_odr_violation=0";
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // Loading the dialects takes far longer than reading, but a context keeps all that it has seen.
  constexpr int usesOfContext = 1000;
  static std::unique_ptr<mlir::MLIRContext> context;
  if (static int uses = 0; uses++ % usesOfContext == 0) {
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context = std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
    context->allowUnregisteredDialects();
    context->printOpOnDiagnostic(false);
    context->getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  }
  return base::attempt(data, size, [](const base::Buffer &file) {
    llvm::StringRef bytes(reinterpret_cast<const char *>(file.data()), file.size());
    readModel(bytes, "<fuzz>", *context);
  });
}

#include "compiler/driver/Compile.h"

#include "compiler/driver/Entry.h"
#include "compiler/driver/Fold.h"
#include "compiler/driver/Observe.h"
#include "compiler/driver/Pipelines.h"
#include "compiler/driver/Read.h"
#include "compiler/frontends/stablehlo/Passes.h"
#include "compiler/frontends/tosa/Passes.h"
#include "compiler/program/write/Serialize.h"
#include "compiler/targets/ttnn/Conversions.h"

#include <mutex>

using namespace mlir;

namespace tenon {
namespace {

/// One line: the place in the model, the message, and the source that the model came from.
std::string render(const Diagnostic &diagnostic, const std::string &fileName) {
  // A message may quote an attribute of any size.
  constexpr size_t maxLength = 1000;
  std::string message = diagnostic.str();
  if (message.size() > maxLength)
    message.replace(maxLength, std::string::npos, "...");
  SmallVector<std::string> places = placesOf(diagnostic.getLocation());
  if (places.empty() || !places.front().starts_with(fileName))
    places.insert(places.begin(), fileName);
  return places[0] + ": " + message + (places.size() > 1 ? " (from " + places[1] + ")" : "");
}

base::Buffer compileIn(MLIRContext &context, OwningOpRef<ModuleOp> &module, std::string_view model,
                       const std::string &fileName, const CompileOptions &options) {
  // An op of an unknown dialect is then refused by its name, as unknown ops of known ones are.
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);

  std::string firstError;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && firstError.empty())
      firstError = render(diagnostic, fileName);
    if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
      options.warn(render(diagnostic, fileName));
  });
  auto require = [&](bool holds) {
    if (!holds || !firstError.empty())
      base::fail(firstError);
  };
  auto begin = [&](std::string_view stage) {
    if (options.progress)
      options.progress(stage);
  };

  begin("reading");
  module = readModel(model, fileName, context);
  require(module && (!options.prepare || options.prepare(*module)));
  auto run = [&](const Stage &stage) {
    begin(stage.name);
    PassManager passes(&context);
    stage.addPasses(passes);
    require(succeeded(passes.run(*module)));
  };
  // Passes may replace the function, so it is looked up each time.
  auto entry = [&] {
    func::FuncOp function = findEntry(*module, options.entry);
    require(function != nullptr);
    return function;
  };

  specialize(entry(), options);
  bool isTosa = tosa::holdsTosa(*module);
  if (!isTosa && options.tosaCast != CompileOptions().tosaCast)
    options.warn(fileName + ": tosa_cast (--tosa-cast) has no effect: the model is not TOSA");
  run({"converting", [&](OpPassManager &passes) {
         if (isTosa)
           passes.addPass(tosa::createConvertToTTIRPass(options.tosaCast));
         else
           stablehlo::addToTTIRPasses(passes, evaluate);
       }});
  bindArguments(entry(), options);
  if (options.observe != Observe::Nothing)
    addObservers(entry(), options.observe);
  for (const Stage &stage : backEndStages(options))
    run(stage);
  begin("writing");
  ttnn::convertToProgram(*module);
  FailureOr<base::Buffer> image = serialize(entry());
  require(succeeded(image));
  return *image;
}

} // namespace

base::Buffer compile(std::string_view model, const std::string &fileName,
                     const CompileOptions &options) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler(
        [](void *, const char *, bool) { throw std::bad_alloc(); });
  });
  DialectRegistry registry;
  registerDialects(registry);
  // Passes work on whole modules, and without threads a process may fork after a compile.
  auto context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  OwningOpRef<ModuleOp> module;
  // MLIR runs no destructors as an exception passes through it, so what it leaves is not safe to
  // free. Bad input is reported from outside it.
  auto abandon = [&] {
    std::ignore = module.release();
    std::ignore = context.release();
  };
  try {
    return compileIn(*context, module, model, fileName, options);
  } catch (const base::Error &) {
    throw;
  } catch (const std::bad_alloc &) {
    abandon();
    base::fail(fileName, ": out of memory");
  } catch (...) {
    abandon();
    throw;
  }
}

} // namespace tenon

#include "compiler/driver/Compile.h"

#include "base/Interrupt.h"
#include "compiler/driver/Entry.h"
#include "compiler/driver/Observe.h"
#include "compiler/driver/OpenShapes.h"
#include "compiler/driver/Phases.h"
#include "compiler/driver/Stages.h"
#include "compiler/driver/Watch.h"
#include "compiler/frontends/registry/Registry.h"
#include "compiler/program/FromTTIR.h"
#include "compiler/program/write/Serialize.h"
#include "compiler/support/sizes/Symbols.h"
#include "compiler/ttir/transforms/Passes.h"

#include "llvm/ADT/StringSet.h"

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

/// One compile, from the model's bytes to the file's.
class Compiler {
public:
  Compiler(MLIRContext &context, OwningOpRef<ModuleOp> &module, const std::string &fileName,
           const CompileOptions &options)
      : context(context), module(module), fileName(fileName), options(options),
        watch(options, context), compilation(compilationWith(options)),
        handler(&context, [this](Diagnostic &diagnostic) { report(diagnostic); }) {
    compilation.dump = watch.dumper();
  }

  base::Buffer compile(std::string_view model) {
    require(succeeded(watch.dumpModel(model)));
    read(model);
    options.releaseModel();
    convert();
    if (!computesSizes(entry()))
      return generate();

    if (options.target != "cpu" || options.observe != Observe::Nothing)
      base::fail(fileName, ": the model has sizes that depend on values, which ",
                 options.target == "cpu" ? "cannot be compared op by op" : "need the target cpu");
    FailureOr<std::vector<Stage>> stages = splitIntoStages(entry());
    require(succeeded(stages));
    std::vector<StageImage> images;
    for (Stage &stage : *stages) {
      module = std::move(stage.module);
      Symbols::of(&context).openDimensions = stage.dimensions;
      images.push_back({generate(), stage.sizeCount});
    }
    return serializeStages(images);
  }

private:
  /// Runs the back end on the module.
  base::Buffer generate() {
    for (const Phase &phase : backEndPhases(compilation)) {
      watch.beginPhase(phase.name);
      runPasses(phase.addPasses);
      endPhase();
    }
    watch.beginPhase("write");
    if (compilation.dump)
      dumpPlan();
    FailureOr<base::Buffer> image = serialize(entry());
    require(succeeded(image));
    return *image;
  }

  void read(std::string_view model) {
    watch.beginPhase("read");
    Symbols::of(&context).allowsText = false;
    module = readModel(model, fileName, context);
    require(bool(module));
    if (options.prepare)
      require(options.prepare(*module));
    endPhase();
  }

  /// Leaves one function of TTIR, in which the weights are constants.
  void convert() {
    watch.beginPhase("convert");
    const Frontend &frontend = frontendFor(*module);
    missingShapes = specialize(entry(), options, frontend);
    if (missingShapes && !options.keepsShapesOpen)
      throw *missingShapes;
    warnOfIdleOptions(frontend);
    if (options.isForJaxDevice)
      (*module)->setAttr(ttir::jaxDeviceAttr, UnitAttr::get(&context));
    auto addPasses = [&](OpPassManager &passes) { frontend.addPasses(passes, compilation); };
    if (missingShapes || frontend.hasSizesFromValues())
      convertWithSymbols(addPasses);
    else
      runPasses(addPasses);
    bindArguments(entry(), options);
    if (options.observe != Observe::Nothing)
      addObservers(entry(), options.observe);
    if (options.hideConstants)
      runPasses([](OpPassManager &passes) { passes.addPass(program::createHideConstantsPass()); });
    endPhase();
  }

  /// A conversion learns the model's constraints as it goes, such as that two dimensions are equal.
  /// It begins again until it learns nothing more, so that all types rest on the same facts.
  void convertWithSymbols(function_ref<void(OpPassManager &)> addPasses) {
    if (missingShapes && options.target != "cpu")
      refuseSymbols("the target " + options.target + " has only fixed shapes");
    if (options.localShards)
      refuseSymbols("local shards have fixed shapes");

    addSymbols(entry());
    const Symbols &symbols = Symbols::of(&context);
    OwningOpRef<ModuleOp> source = std::move(module);
    // An attempt may stop at each equation, and a chain of strides has several for one symbol.
    for (size_t attempt = 0; attempt < 8 * (symbols.symbolCount() + 1); ++attempt) {
      int lessons = symbols.lessons();
      module = source->clone();
      applySymbols(entry());
      bool hasRun = tryPasses(addPasses);
      if (symbols.lessons() != lessons) {
        firstError.clear();
        continue;
      }
      func::FuncOp function = findEntry(*module, options.entry);
      if (!hasRun && function && !firstError.ends_with(base::interruptedMessage))
        if (std::optional<MissingShapes> request = askForValues(function, options, firstError))
          throw *request;
      return requireRun(hasRun);
    }
    firstError = fileName + ": the constraints on its sizes do not settle";
    require(false);
  }

  [[noreturn]] void refuseSymbols(const std::string &reason) const {
    throw MissingShapes(base::join(missingShapes->what(),
                                   ", since the model does not compile for every size: ", reason),
                        missingShapes->inputs());
  }

  /// The writer keeps its memory plan outside the IR, so a copy is planned for the dump.
  void dumpPlan() {
    OwningOpRef<ModuleOp> copy = module->clone();
    PassManager passes(&context);
    passes.addPass(createShowPlanPass());
    require(succeeded(passes.run(*copy)));
    require(succeeded(watch.dumpIr(*copy, /*hasFailed=*/false)));
  }

  void warnOfIdleOptions(const Frontend &frontend) {
    for (const Option &option : optionTable) {
      bool isForAnother = !option.frontend.empty() && StringRef(option.frontend) != frontend.name();
      if (isForAnother && option.in(options) != option.in(Options()))
        watch.warn(base::join(fileName, ": ", option.name, " (", option.flag(),
                              ") has no effect: the model is not ", option.frontend));
    }
  }

  void runPasses(function_ref<void(OpPassManager &)> addPasses) {
    requireRun(tryPasses(addPasses));
  }

  bool tryPasses(function_ref<void(OpPassManager &)> addPasses) {
    PassManager passes(&context);
    addPasses(passes);
    watch.time(passes);
    return succeeded(passes.run(*module));
  }

  void requireRun(bool hasRun) {
    // The pass's own error comes first, and so is the one that the user sees.
    if (!hasRun)
      std::ignore = watch.dumpIr(*module, /*hasFailed=*/true);
    require(hasRun);
  }

  void endPhase() { require(succeeded(watch.dumpIr(*module, /*hasFailed=*/false))); }

  /// Passes may replace the function, so it is looked up each time.
  func::FuncOp entry() {
    func::FuncOp function = findEntry(*module, options.entry);
    require(function != nullptr);
    return function;
  }

  void report(const Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && firstError.empty())
      firstError = render(diagnostic, fileName);
    if (diagnostic.getSeverity() != DiagnosticSeverity::Warning)
      return;
    // A conversion with symbols may run several times.
    std::string warning = render(diagnostic, fileName);
    if (warnings.insert(warning).second)
      watch.warn(warning);
  }

  /// Throws the first error that was reported.
  void require(bool holds) const {
    if (holds && firstError.empty())
      return;
    if (missingShapes && !firstError.ends_with(base::interruptedMessage))
      refuseSymbols(firstError);
    base::fail(firstError);
  }

  MLIRContext &context;
  OwningOpRef<ModuleOp> &module;
  const std::string &fileName;
  const CompileOptions &options;
  Watch watch;
  Compilation compilation;
  std::string firstError;
  llvm::StringSet<> warnings;
  /// What is thrown if the model has open dimensions, and fails to compile with symbols for them.
  std::optional<MissingShapes> missingShapes;
  ScopedDiagnosticHandler handler;
};

} // namespace

std::vector<std::filesystem::path> otherFilesOf(std::string_view model,
                                                const std::string &fileName) {
  for (const Frontend *frontend : frontends())
    if (frontend->recognises(model))
      return frontend->otherFiles(model, fileName);
  return {};
}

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
  // An op of an unknown dialect is then refused by its name, as unknown ops of known ones are.
  context->allowUnregisteredDialects();
  context->printOpOnDiagnostic(false);
  OwningOpRef<ModuleOp> module;
  // MLIR runs no destructors as an exception passes through it, so what it leaves is not safe to
  // free. Bad input is reported from outside it.
  auto abandon = [&] {
    std::ignore = module.release();
    std::ignore = context.release();
  };
  try {
    return Compiler(*context, module, fileName, options).compile(model);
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

// Prints each function's features as a line of JSON:
//
//   opt -load-pass-plugin "$(konrul plugin)" -passes='print<konrul>' -disable-output FILE.ll

#include "Canonicalize.h"
#include "Features.h"

#if LLVM_VERSION_MAJOR < 22
#include "llvm/Passes/PassPlugin.h"
#else
#include "llvm/Plugins/PassPlugin.h"
#endif

using namespace llvm;

namespace {

struct FeaturePrinter : PassInfoMixin<FeaturePrinter> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (const Function &F : M)
      if (!F.isDeclaration())
        outs() << konrul::measure(konrul::Isolated(F).function()) << "\n";
    return PreservedAnalyses::all();
  }

  static bool isRequired() { return true; }
};

void registerPasses(PassBuilder &Builder) {
  Builder.registerPipelineParsingCallback(
      [](StringRef Name, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Name != "print<konrul>")
          return false;
        Passes.addPass(FeaturePrinter());
        return true;
      });
}

} // namespace

extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "konrul", LLVM_VERSION_STRING, registerPasses};
}

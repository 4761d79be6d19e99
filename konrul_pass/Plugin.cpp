// Under clang, remarks on each loop nest and, with KONRUL_SAVE=FOLDER, saves the candidates:
//
//   clang -fpass-plugin="$(konrul plugin)" -Rpass=konrul -Rpass-missed=konrul -c FILE.c
//
// Under opt, prints each function's features as a line of JSON:
//
//   opt -load-pass-plugin "$(konrul plugin)" -passes='print<konrul>' -disable-output FILE.ll

#include "Candidates.h"
#include "Canonicalize.h"
#include "Features.h"
#include "Saving.h"

#include "llvm-c/Core.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Support/WithColor.h"

#if LLVM_VERSION_MAJOR < 22
#include "llvm/Passes/PassPlugin.h"
#else
#include "llvm/Plugins/PassPlugin.h"
#endif

#include <dlfcn.h>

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

constexpr char Name[] = "konrul";

void remark(const konrul::Nest &Nest, const Function &F) {
  std::string Subject = Nest.Depth == 1u ? "the loop"
                        : Nest.Depth     ? "the nest of " + std::to_string(*Nest.Depth) + " loops"
                                         : "the loop nest";
  Subject += " in " + konrul::sourceName(Nest.Symbol);
  const BasicBlock *Region = &F.getEntryBlock();
  if (!Nest.Objection)
    return F.getContext().diagnose(OptimizationRemark(Name, "Candidate", Nest.Position, Region)
                                   << Subject << " is a candidate for lifting");
  auto [Reason, Position, Callee] = *Nest.Objection;
  if (!Callee.empty())
    Reason += " (by way of " + Callee + ")";
  F.getContext().diagnose(
      OptimizationRemarkMissed(Name, "NoCandidate",
                               Position && Position.getLine() ? Position : Nest.Position, Region)
      << Subject << " is no candidate: " << Reason);
}

// Shares nothing with the original, so nothing that is done to it can reach the object file.
Expected<std::unique_ptr<Module>> copyInto(LLVMContext &Context, const Module &M) {
  SmallString<0> Bitcode;
  raw_svector_ostream Stream(Bitcode);
  WriteBitcodeToFile(M, Stream);
  return parseBitcodeFile(MemoryBufferRef(Bitcode, M.getName()), Context);
}

struct CandidateReporter : PassInfoMixin<CandidateReporter> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    StringRef Folder = getenv("KONRUL_SAVE");
    if (!Folder.empty() || OptimizationRemarkEmitter::allowExtraAnalysis(M.getContext(), Name))
      if (Error Problem = report(M, Folder)) // not a diagnostic, which -Werror would make fatal
        WithColor::warning(errs(), Name)
            << M.getSourceFileName() << ": skipped: " << toString(std::move(Problem)) << "\n";
    return PreservedAnalyses::all();
  }

  static Error report(const Module &M, StringRef Folder) {
    LLVMContext Context;
    auto Copy = copyInto(Context, M);
    if (!Copy)
      return Copy.takeError();
    SetVector<StringRef> Candidates;
    std::vector<konrul::Nest> Nests = konrul::nestsOf(**Copy);
    for (const konrul::Nest &Nest : Nests) {
      remark(Nest, *M.getFunction(Nest.Symbol));
      if (!Nest.Objection)
        Candidates.insert(Nest.Symbol);
    }
    return Folder.empty() ? Error::success() : konrul::save(Folder, Candidates.getArrayRef());
  }

  static bool isRequired() { return true; }
};

void registerPasses(PassBuilder &Builder) {
  // Before any optimisation, the loops are those of the source at every -O level.
  Builder.registerPipelineStartEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel) { Passes.addPass(CandidateReporter()); });
  Builder.registerPipelineParsingCallback(
      [](StringRef Pass, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Pass != "print<konrul>")
          return false;
        Passes.addPass(FeaturePrinter());
        return true;
      });
}

} // namespace

extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  // A program with another LLVM's symbols would crash if we went on.
  if (dlsym(RTLD_DEFAULT, "LLVMContextCreate") != reinterpret_cast<void *>(&LLVMContextCreate)) {
    fprintf(stderr, "konrul: this plugin loads only into clang-%1$d or opt-%1$d\n",
            LLVM_VERSION_MAJOR);
    return {0, Name, LLVM_VERSION_STRING, nullptr};
  }
  return {LLVM_PLUGIN_API_VERSION, Name, LLVM_VERSION_STRING, registerPasses};
}

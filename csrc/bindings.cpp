// The pass, for Python. Results cross as JSON; `_native.pyi` has the signatures.

#include "Canonicalize.h"
#include "Features.h"
#include "Listing.h"

#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"

#include <pybind11/pybind11.h>

namespace py = pybind11;

namespace {

std::string text(const llvm::json::Value &Value) {
  std::string Text;
  llvm::raw_string_ostream(Text) << Value;
  return Text;
}

struct Module {
  explicit Module(const std::string &Code) {
    llvm::SMDiagnostic Problem;
    Parsed = llvm::parseIR(llvm::MemoryBufferRef(Code, ""), Problem, Context);
    if (!Parsed)
      throw py::value_error(Problem.getMessage().str());
    std::string Fault;
    if (llvm::raw_string_ostream Stream(Fault); llvm::verifyModule(*Parsed, &Stream))
      throw py::value_error(Fault);
  }

  llvm::Function &function(const std::string &Symbol) const {
    llvm::Function *Found = Parsed->getFunction(Symbol);
    if (!Found || Found->isDeclaration())
      throw py::key_error(Symbol);
    return *Found;
  }

  llvm::LLVMContext Context;
  std::unique_ptr<llvm::Module> Parsed;
};

} // namespace

PYBIND11_MODULE(_native, Native) {
  using konrul::Isolated;
  Native.attr("LLVM_VERSION") = LLVM_VERSION_STRING;
  Native.attr("LLVM_TOOLS") = KONRUL_LLVM_TOOLS;

  py::class_<Module>(Native, "Module")
      .def(py::init<const std::string &>())
      .def("definitions", [](Module &M) { return text(konrul::definitions(*M.Parsed)); })
      .def("measure",
           [](Module &M, const std::string &Symbol) {
             return text(konrul::measure(Isolated(M.function(Symbol)).function()));
           })
      .def(
          "isolate",
          [](Module &M, const std::string &Symbol) { return Isolated(M.function(Symbol)); },
          py::keep_alive<0, 1>());

  py::class_<Isolated>(Native, "Isolated")
      .def("listing", [](Isolated &Plain) { return text(konrul::listing(Plain.function())); })
      .def("runnable",
           [](Isolated &Plain) { return py::bytes(konrul::runnable(Plain.function())); });
}

// The pass, for Python. Results cross as JSON; `_native.pyi` has the signatures.

#include "Canonicalize.h"
#include "Features.h"
#include "Linking.h"
#include "Listing.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

namespace {

std::string text(const llvm::json::Value &Value) {
  std::string Text;
  llvm::raw_string_ostream(Text) << Value;
  return Text;
}

std::unique_ptr<llvm::Module> parse(const std::string &Code, llvm::LLVMContext &Context) {
  llvm::SMDiagnostic Problem;
  auto Parsed = llvm::parseIR(llvm::MemoryBufferRef(Code, ""), Problem, Context);
  if (!Parsed)
    throw py::value_error(Problem.getMessage().str());
  std::string Fault;
  if (llvm::raw_string_ostream Stream(Fault); llvm::verifyModule(*Parsed, &Stream))
    throw py::value_error(Fault);
  return Parsed;
}

std::string bitcode(const llvm::Module &M) {
  std::string Code;
  llvm::raw_string_ostream Stream(Code);
  llvm::WriteBitcodeToFile(M, Stream, /*ShouldPreserveUseListOrder=*/true);
  return Code;
}

struct Module {
  explicit Module(const std::string &Code) : Code(Code), Parsed(parse(Code, Context)) {}

  llvm::Function &function(const std::string &Symbol) const {
    llvm::Function *Found = Parsed->getFunction(Symbol);
    if (!Found || Found->isDeclaration())
      throw py::key_error(Symbol);
    return *Found;
  }

  std::unique_ptr<Module> linked(const std::string &Symbol,
                                 const std::vector<std::string> &Callees) {
    auto Whole = konrul::cutOut(function(Symbol));
    std::vector<std::unique_ptr<llvm::Module>> Pieces;
    for (const std::string &Callee : Callees)
      Pieces.push_back(parse(Callee, Context));
    if (llvm::Error Problem = konrul::link(*Whole->getFunction(Symbol), std::move(Pieces)))
      throw py::value_error(llvm::toString(std::move(Problem)));
    return std::make_unique<Module>(bitcode(*Whole));
  }

  std::string Code;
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
      .def(py::pickle([](Module &M) { return py::bytes(M.Code); },
                      [](py::bytes Code) { return std::make_unique<Module>(Code); }))
      .def("symbols", [](Module &M) { return text(konrul::symbols(*M.Parsed)); })
      .def("cut_out",
           [](Module &M, const std::string &Symbol) {
             auto Piece = konrul::cutOut(M.function(Symbol));
             return py::make_tuple(py::bytes(bitcode(*Piece)),
                                   py::bytes(konrul::fingerprint(*Piece)),
                                   konrul::hasPrivateState(*Piece));
           })
      .def("linked", &Module::linked)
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

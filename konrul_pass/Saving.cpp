#include "Saving.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace konrul {
namespace {

using Words = std::vector<std::string>;

// What makes `clang -cc1` compile, or write a file beside its output.
constexpr StringRef Actions[] = {"-S", "-emit-obj", "-emit-llvm", "-emit-llvm-bc", "-H"};
constexpr StringRef Outputs[] = {"-o",
                                 "-dependency-file",
                                 "-dumpdir",
                                 "-header-include-file",
                                 "-diagnostic-log-file",
                                 "-serialize-diagnostic-file",
                                 "-opt-record-file",
                                 "-split-dwarf-file",
                                 "-split-dwarf-output",
                                 "-MT"};
constexpr StringRef Ignored[] = {"-ftime-trace", "-stats-file=", "-object-file-name=", "-R"};

Error failure(const Twine &Message) { return createStringError(inconvertibleErrorCode(), Message); }

Expected<std::string> contentsOf(StringRef Path) {
  auto Buffer = MemoryBuffer::getFileAsStream(Path);
  if (!Buffer)
    return createFileError(Path, Buffer.getError());
  return (*Buffer)->getBuffer().str();
}

enum Stream { Output = 1, Diagnostics = 2 };

Expected<std::string> runClang(StringRef Clang, const Words &Command, Stream Wanted) {
  SmallString<128> Path;
  if (std::error_code Problem = sys::fs::createTemporaryFile("konrul", "txt", Path))
    return errorCodeToError(Problem);
  FileRemover Remover(Path);
  std::optional<StringRef> Streams[] = {"", "", ""};
  Streams[Wanted] = Path;
  SmallVector<StringRef> Arguments(Command.begin(), Command.end());
  if (sys::ExecuteAndWait(Clang, Arguments, std::nullopt, Streams))
    return failure("clang cannot preprocess it again");
  return contentsOf(Path);
}

Words wordsOf(ArrayRef<const char *> Tokens) { return {Tokens.begin(), Tokens.end()}; }

// The front end's command, which ends with `-x LANGUAGE FILE`. A pass is not told it, so it comes
// from the process: that is either the front end, or a driver that has just this file to compile.
Expected<Words> frontEndCommand(StringRef Clang) {
  Expected<std::string> Own = contentsOf("/proc/self/cmdline");
  if (!Own)
    return Own.takeError();
  BumpPtrAllocator Memory;
  StringSaver Saver(Memory);
  SmallVector<const char *> Tokens;
  for (const char *Word = Own->data(); Word < Own->data() + Own->size(); Word += strlen(Word) + 1)
    Tokens.push_back(Word);
  if (Error Problem =
          cl::ExpansionContext(Memory, cl::TokenizeGNUCommandLine).expandResponseFiles(Tokens))
    return Problem;
  Words Command = wordsOf(Tokens);
  if (Command.size() > 1 && Command[1] == "-cc1")
    return Command;

  Command.insert(Command.begin() + 1, "-###");
  Expected<std::string> Plan = runClang(Clang, Command, Diagnostics);
  if (!Plan)
    return Plan.takeError();
  for (StringRef Line : split(*Plan, '\n')) {
    Tokens.clear();
    cl::TokenizeGNUCommandLine(Line, Saver, Tokens);
    if (Tokens.size() > 1 && StringRef(Tokens[1]) == "-cc1")
      return wordsOf(Tokens);
  }
  return failure("clang does not say how it compiles it");
}

Words preprocessing(const Words &Compiling) {
  Words Command;
  for (size_t At = 0; At < Compiling.size(); ++At) {
    StringRef Word = Compiling[At];
    if (is_contained(Outputs, Word))
      ++At;
    else if (!is_contained(Actions, Word) &&
             none_of(Ignored, [&](StringRef Prefix) { return Word.starts_with(Prefix); }))
      Command.push_back(Word.str());
  }
  // Fortified headers hide memcpy and its like, and omp.h for OpenMP 5 needs its pragmas obeyed.
  Command.insert(Command.end(), {"-U_FORTIFY_SOURCE", "-fopenmp-version=45", "-w", "-E"});
  return Command;
}

// Line markers are relative to the build's folder, of which a reader knows nothing.
void writeWithFullPaths(raw_ostream &Out, StringRef Text, StringRef Here) {
  for (StringRef Line : split(Text, '\n')) {
    auto [Head, Rest] = Line.split(" \"");
    auto [File, Flags] = Rest.rsplit('"');
    bool IsMarker = Head.starts_with("# ") && all_of(Head.drop_front(2), isDigit);
    if (!IsMarker || File.empty() || File.starts_with("<")) {
      Out << Line << '\n';
      continue;
    }
    SmallString<256> Path;
    if (!File.starts_with("/"))
      raw_svector_ostream(Path).write_escaped(Here) << '/';
    Path += File;
    sys::path::remove_dots(Path, /*remove_dot_dot=*/!File.starts_with("/"));
    Out << Head << " \"" << Path << '"' << Flags << '\n';
  }
}

template <typename Range> json::Array listed(const Range &Texts) {
  json::Array List;
  for (StringRef Text : Texts)
    List.push_back(json::isUTF8(Text) ? Text.str() : json::fixUTF8(Text));
  return List;
}

} // namespace

Error save(StringRef Folder, ArrayRef<StringRef> Symbols) {
  std::string Clang = sys::fs::getMainExecutable(nullptr, nullptr);
  if (!sys::path::filename(Clang).starts_with("clang"))
    return failure("only clang has the source");
  Expected<Words> Compiling = frontEndCommand(Clang);
  if (!Compiling)
    return Compiling.takeError();
  StringRef Language = Compiling->end()[-2], Source = Compiling->back();
  bool IsC = Language == "c" || Language == "cpp-output";
  if (!IsC && Language != "c++" && Language != "c++-cpp-output")
    return failure("clang was given no C or C++ here, as happens with -save-temps");
  if (Source == "-" || !sys::fs::is_regular_file(Source))
    return failure("it cannot be read a second time");

  SmallString<256> Here, Path(Folder);
  if (std::error_code Problem = sys::fs::real_path(".", Here))
    return errorCodeToError(Problem);
  Words Command = preprocessing(*Compiling);
  uint64_t Identity = xxh3_64bits(Here.str().str() + join(Command, "\n"));
  sys::path::append(Path, sys::path::stem(Source).ltrim(".-").take_front(100) + "-" +
                              utohexstr(Identity, true, 16) + (IsC ? ".c" : ".cpp"));
  if (Symbols.empty())
    return errorCodeToError(sys::fs::remove(Path));

  Expected<std::string> Text = runClang(Clang, Command, Output);
  if (!Text)
    return Text.takeError();
  if (std::error_code Problem = sys::fs::create_directories(Folder))
    return createFileError(Folder, Problem);
  return writeToOutput(Path, [&](raw_ostream &Out) {
    json::Object Header{{"candidates", listed(Symbols)}, {"command", listed(Command)}};
    Out << "// konrul saved " << json::Value(std::move(Header)) << '\n';
    writeWithFullPaths(Out, *Text, Here);
    return Error::success();
  });
}

} // namespace konrul

// Keeps the file that this process is compiling, for `konrul lift`. The build's IR has already lost
// too much to its flags, so this saves the preprocessed source. `konrul.frontend.saved` reads it.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace konrul {

/// Replaces whatever an earlier run of the same command saved. With no symbols, that is removed.
llvm::Error save(llvm::StringRef Folder, llvm::ArrayRef<llvm::StringRef> Symbols);

} // namespace konrul

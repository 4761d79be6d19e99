# ruff: noqa: F821
import konrul
import lit.formats
from konrul.frontend import llvm

config.name = "konrul"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".cpp"]
config.test_exec_root = lit_config.params["scratch"]
opt = f"{llvm.tool('opt')} -load-pass-plugin '{konrul.plugin()}' -disable-output"
clang = f"{llvm.tool('clang')} '-fpass-plugin={konrul.plugin()}' -fno-caret-diagnostics"
config.substitutions += [
    ("%remark", f"{clang} -Rpass=konrul -Rpass-missed=konrul -w -c -o %t.o"),
    ("%only-these", "FileCheck --implicit-check-not=remark: %s"),
    ("%clang", f"{llvm.tool('clang')} -g -S -emit-llvm -ffp-contract=off -o -"),
    ("%measure", f"{opt} '-passes=print<konrul>'"),
    ("FileCheck", str(llvm.tool("FileCheck"))),
]

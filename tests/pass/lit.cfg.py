# ruff: noqa: F821
import konrul
import lit.formats
from konrul.frontend import llvm

config.name = "konrul"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c"]
config.test_exec_root = lit_config.params["scratch"]
opt = f"{llvm.tool('opt')} -load-pass-plugin '{konrul.plugin()}' -disable-output"
config.substitutions += [
    ("%clang", f"{llvm.tool('clang')} -g -S -emit-llvm -ffp-contract=off -o -"),
    ("%measure", f"{opt} '-passes=print<konrul>'"),
    ("FileCheck", str(llvm.tool("FileCheck"))),
]

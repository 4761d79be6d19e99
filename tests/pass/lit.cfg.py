# ruff: noqa: F821
import konrul
import lit.formats
from konrul.frontend import llvm

config.name = "konrul"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c"]
config.test_exec_root = lit_config.params["scratch"]
config.substitutions += [
    ("%clang", f"{llvm.tool('clang')} -g -S -emit-llvm -ffp-contract=off -o -"),
    (
        "%measure",
        f"{llvm.tool('opt')} -load-pass-plugin '{konrul.plugin()}' '-passes=print<konrul>' -disable-output",
    ),
    ("FileCheck", str(llvm.tool("FileCheck"))),
]

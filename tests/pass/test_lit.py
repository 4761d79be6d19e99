import subprocess
import sys
from pathlib import Path


def test_the_plugin_under_opt_and_clang(tmp_path):
    lit, here = [sys.executable, "-c", "import lit.main; lit.main.main()"], Path(__file__).parent
    done = subprocess.run(
        [*lit, "-v", f"-Dscratch={tmp_path}", here], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert f"Passed: {len([*here.glob('*.c'), *here.glob('*.cpp')])}" in done.stdout

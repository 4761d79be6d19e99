import konrul
import pytest

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("math", "stdint", "stdlib", "string"))


def pytest_addoption(parser):
    parser.addoption("--update", action="store_true", help="rewrite the golden files")


@pytest.fixture
def c_file(tmp_path, monkeypatch):
    """Writes a source file into the working folder, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write(source, name="kernel.c"):
        (tmp_path / name).write_bytes(source if isinstance(source, bytes) else source.encode())
        return name

    return write


@pytest.fixture
def lift(c_file):
    """Lifts the function `f`. The usual headers come by a flag, so that line numbers stay."""

    def run(source, name="kernel.c", flags=(), **options):
        usual = ["-include", c_file(HEADERS, "usual.h"), *flags]
        report = konrul.lift(c_file(source, name), functions=["f"], flags=usual, **options)
        return report.functions[0]

    return run

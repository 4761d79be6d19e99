"""KONRUL installed outside the checkout, by each route. It takes minutes: `make test-install`."""

import os
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def tracked(folder):
    return set(run("git", "ls-files", cwd=ROOT / folder).stdout.splitlines())


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """What pip is given, for each route. The wheel is built from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip()
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}@{commit}"}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Those of a new environment, which gets only the declared dependencies."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, with_pip=True)
    return folder / "bin"


def test_the_wheel_has_the_whole_package_and_no_more(sources):
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    native = {name for name in names if name.endswith(".so")}
    assert len(native) == 2
    assert names - native == tracked("python")


def test_the_sdist_has_only_tracked_sources(sources):
    with tarfile.open(sources["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names - tracked(".") == {"PKG-INFO"}
    folders = {name.partition("/")[0] for name in names if "/" in name}
    assert folders == {"csrc", "docs", "examples", "konrul_pass", "python"}


@pytest.mark.parametrize("route", ["wheel", "sdist", "git"])
def test_lift_the_plugin_and_cc(route, sources, programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(programs / "pip", "uninstall", "--yes", "konrul")
    run(programs / "pip", "install", sources[route])
    konrul, source = programs / "konrul", Path("matmul.c")
    source.write_bytes((ROOT / "examples" / source).read_bytes())
    einsum = "C[i,j] = A[i,l] * B[l,j]"

    assert einsum in run(konrul, "lift", "--strategy", "guess-only", source).stdout

    plugin = Path(run(konrul, "plugin").stdout.strip())
    assert plugin.is_relative_to(programs.parent)
    query = "from konrul.frontend import llvm; print(llvm.tool('clang'))"
    clang = run(programs / "python", "-c", query).stdout.strip()
    build = [clang, f"-fpass-plugin={plugin}", "-Rpass=konrul", "-O2", "-c", source]
    assert "is a candidate" in run(*build, env=os.environ | {"KONRUL_SAVE": "saved"}).stderr
    assert einsum in run(konrul, "scan", "saved").stdout

    run(konrul, "cc", "gcc", "-O2", "-c", source, "-o", "matmul.o")
    assert "konrul_fast_" in run("nm", "matmul.o").stdout

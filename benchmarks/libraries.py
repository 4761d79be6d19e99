"""Real C libraries to measure on. They are downloaded into an ignored folder, and never changed."""

import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

DOWNLOADS = Path(__file__).resolve().parent.parent / "build" / "third-party"


@dataclass(frozen=True)
class Library:
    name: str
    files: list[Path]
    flags: list[str]


def cmsis():
    folder = DOWNLOADS / "cmsis"
    if not folder.exists():
        options = ["--no-deps", "--no-binary", "cmsisdsp", "--dest", DOWNLOADS]
        _run(sys.executable, "-m", "pip", "download", *options, "cmsisdsp==1.10.3")
        with tarfile.open(next(DOWNLOADS.glob("cmsisdsp-*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
    (root,) = folder.iterdir()
    groups = [
        "BasicMath",
        "ComplexMath",
        "Statistics",
        "Matrix",
        "Distance",
        "Support",
        "Filtering",
    ]
    files = [f for group in groups for f in sorted(root.glob(f"Source/{group}Functions/arm_*.c"))]
    files = [file for file in files if "f16" not in file.name]  # empty without half precision
    return Library(
        "CMSIS-DSP", files, [f"-I{root}/Include", f"-I{root}/PrivateInclude", "-D__GNUC_PYTHON__"]
    )


def volk():
    folder = DOWNLOADS / "volk"
    if not folder.exists():
        _run("apt-get", "download", "libvolk2-dev" if _offered("libvolk2-dev") else "libvolk-dev")
        _run("dpkg-deb", "-x", next(DOWNLOADS.glob("libvolk*.deb")), folder)
    root = folder / "usr" / "include"
    headers = [
        "volk/volk_common.h",
        "volk/volk_complex.h",
        "inttypes.h",
        "stdbool.h",
        "math.h",
        "string.h",
        "float.h",
    ]
    flags = [
        f"-I{root}",
        "-DLV_HAVE_GENERIC",
        *(word for name in headers for word in ("-include", name)),
    ]
    return Library("VOLK", sorted(root.glob("volk/volk_[0-9]*.h")), flags)


def darknet():
    root = _source("darknet")
    names = [
        "activations",
        "avgpool_layer",
        "batchnorm_layer",
        "blas",
        "col2im",
        "convolutional_layer",
        "gemm",
        "im2col",
        "maxpool_layer",
        "utils",
    ]
    return Library(
        "darknet",
        [root / "src" / f"{name}.c" for name in names],
        [f"-I{root}/include", f"-I{root}/src"],
    )


def gsl():
    root = _source("gsl")
    headers = DOWNLOADS / "gsl-headers" / "gsl"
    if not headers.exists():
        headers.mkdir(parents=True)
        for header in [*root.glob("gsl_*.h"), *root.glob("*/gsl_*.h")]:
            (headers / header.name).symlink_to(header)
    files = [
        file
        for file in sorted(root.glob("cblas/*.c"))
        if not file.name.startswith(("test", "xerbla"))
    ]
    return Library("GSL CBLAS", files, [f"-I{headers.parent}", f"-I{root}", f"-I{root}/cblas"])


LIBRARIES = {"cmsis": cmsis, "volk": volk, "darknet": darknet, "gsl": gsl}


def _source(package):
    """Debian's source package, fetched without touching the system's own configuration."""
    if not any(path.is_dir() for path in DOWNLOADS.glob(f"{package}-[0-9]*")):
        state = DOWNLOADS / "apt"
        for part in ("sources", "lists/partial", "cache"):
            (state / part).mkdir(parents=True, exist_ok=True)
        for file in Path("/etc/apt/sources.list.d").glob("*.sources"):
            (state / "sources" / file.name).write_text(
                file.read_text().replace("Types: deb\n", "Types: deb-src\n")
            )
        classic = Path("/etc/apt/sources.list")
        lines = classic.read_text().splitlines() if classic.exists() else []
        (state / "sources.list").write_text(
            "".join(f"deb-src{line[3:]}\n" for line in lines if line.startswith("deb "))
        )
        places = {
            "Dir::Etc::SourceList": "sources.list",
            "Dir::Etc::SourceParts": "sources",
            "Dir::State::Lists": "lists",
            "Dir::Cache": "cache",
        }
        options = [f"-o{key}={state / place}" for key, place in places.items()]
        _run("apt-get", *options, "update")
        _run("apt-get", *options, "source", package)
    return next(path for path in DOWNLOADS.glob(f"{package}-[0-9]*") if path.is_dir())


def _offered(package):
    return subprocess.run(["apt-cache", "show", package], capture_output=True).returncode == 0


def _run(*command):
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    subprocess.run(command, cwd=DOWNLOADS, check=True, stdout=subprocess.DEVNULL)

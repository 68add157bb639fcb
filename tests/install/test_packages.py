"""Each way to install gives a sonde that works away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, SANITIZED, SONDE, run
from pages import TRACES

pytestmark = pytest.mark.skipif(SANITIZED, reason="packages are made of the plain build")
BUILD = Path(SONDE).parent


def output(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def use(program):
    """From the test's own folder."""
    shutil.copytree(TRACES / "base", "traces")
    assert output(program, "io", "traces") == run("io", "traces").stdout

    maps = output(program, "record", "-q", "--heap", "--", "cat", "/proc/self/maps")
    [library] = set(re.findall(r"/\S*libsonde-preload.so", maps))
    assert Path(library) == program.resolve().parent.parent / "lib/sonde/libsonde-preload.so"
    output(program, "report", "sonde.data", "-o", "report.html")
    page = Path("report.html").read_text()
    assert "Live at the peak" in page and "var uPlot=" in page


def test_the_wheel():
    # It is built from source, as pip would, but without optimisation, to save time.
    settings = ["cmake.build-type=None", f"cmake.define.SONDE_UPLOT={BUILD}/uplot/package"]
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    building = ["wheel", "--no-build-isolation", "--no-deps", "--no-index", ROOT]
    output(*pip, *building, *(f"--config-settings={setting}" for setting in settings))
    output(sys.executable, "-m", "venv", "--without-pip", "env")
    output(*pip, "--python", "env/bin/python", "install", "--no-index", *Path().glob("*.whl"))
    program = Path("env/bin/sonde").absolute()
    use(program)
    script = "import sonde; print(sonde.program(), sonde.open('traces').metadata.processes)"
    bare = {"PATH": "/nowhere"}
    assert output(program.with_name("python"), "-c", script, env=bare).split() == [
        str(program),
        "4",
    ]
    assert list(Path("env").glob("lib/*/site-packages/sonde/py.typed"))


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian")
def test_the_debian_package():
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path("out").absolute())
    [package] = Path("out").glob("sonde_*.deb")
    output("dpkg-deb", "--extract", package, "root")
    prefix = Path("root/usr").absolute()
    use(prefix / "bin/sonde")
    assert os.listdir(prefix / "bin") == ["sonde"]
    for path in (
        "man/man1/sonde-io.1.gz",
        "bash-completion/completions/sonde",
        "zsh/vendor-completions/_sonde",
        "doc/sonde/copyright",
    ):
        assert (prefix / "share" / path).stat().st_size

    depends = output("dpkg-deb", "--field", package, "Depends")
    dynamic = output("readelf", "-d", prefix / "bin/sonde", *prefix.glob("lib/sonde/*"))
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic))
    declared = [entry.split()[0] for entry in depends.split(",")]
    native = output("dpkg", "--print-architecture").strip()
    files = output("dpkg-query", "--listfiles", *(f"{name}:{native}" for name in declared))
    assert "libsqlite3.so.0" in needed <= {Path(path).name for path in files.splitlines()}
    assert re.search(r"/libcapstone\.so\.\d+$", files, re.MULTILINE)  # It is loaded when needed.
    assert "parts of libiberty" in (prefix / "share/doc/sonde/copyright").read_text()
    assert "mpi" not in depends and "RUNPATH" not in dynamic


def test_installing_honours_prefix_and_destdir():
    staged = Path("staged").absolute()
    output(
        "cmake", "--install", BUILD, "--prefix", "/opt/tools", env=os.environ | {"DESTDIR": staged}
    )
    prefix = staged / "opt/tools"
    Path("sonde").symlink_to(prefix / "bin/sonde")
    use(Path("sonde").absolute())
    assert (prefix / "share/man/man1/sonde.1").exists()
    assert (prefix / "share/zsh/site-functions/_sonde").exists()

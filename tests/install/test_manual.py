"""Man pages and completions say what the help says."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import run


def verbs():
    return re.findall(r"^  (\S+)", run("--help").stdout.split("Verbs:")[1].split("\n\n")[0], re.M)


def options(verb):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", run(verb, "--help").stdout, re.M)


@pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")
def test_man_pages_are_well_formed_and_have_every_option():
    run("--man-pages", ".")
    assert set(os.listdir()) == {"sonde.1"} | {f"sonde-{verb}.1" for verb in verbs()}
    for page, words in [("sonde.1", verbs()), *((f"sonde-{v}.1", options(v)) for v in verbs()[:4])]:
        done = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True)
        assert done.stderr == "" and words
        assert [w for w in words if not re.search(rf"^ +(-\w, )?{w}\b", done.stdout, re.M)] == []
    assert "cannot create" in run("--man-pages", "absent", status=1).stderr


def test_bash_completion():
    Path("completion").write_text(run("--completion", "bash").stdout)

    def complete(*words):
        script = 'source ./completion; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _sonde; '
        command = ["bash", "-c", script + 'echo "${COMPREPLY[@]}"', "bash", "sonde", *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert complete("rep") == ["report"]
    assert complete("flame", "--") == [*options("flame"), "--help"]
    assert complete("io", "--format", "") == ["text", "json", "csv", "markdown"]
    assert complete("io", "--format", "=", "c") == ["csv"]
    assert complete("io", "--input-format", "dft") == ["dftracer"]
    assert complete("io", "-o", "") == complete("record", "--", "ls", "--") == []
    assert "bash|zsh" in run("--completion", "fish", status=2).stderr


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_completion():
    Path("_sonde").write_text(run("--completion", "zsh").stdout)
    Path("trace.pfw").touch()
    Path(".zshrc").write_text(
        'fpath=($PWD $fpath); autoload compinit; compinit -uD; sonde() { echo "<$*>" }\n'
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"ZDOTDIR": os.getcwd(), "TERM": "vt100"}
    with subprocess.Popen(
        ["setsid", "-c", "zsh", "-di"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as shell:
        seen = b""
        try:
            while b"\x1b[?2004h" not in seen:  # Its line editor has started.
                assert select.select([ours], [], [], 60)[0]
                seen += os.read(ours, 4096)
            os.write(ours, b"sonde cal\t--form\tma\ttra\t\n")
            while not re.search(rb"<.*>\r", seen):
                assert select.select([ours], [], [], 60)[0]
                seen += os.read(ours, 4096)
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)
    assert b"<calls --format=markdown trace.pfw>" in seen

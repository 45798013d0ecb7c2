"""The commands and code in the tutorials run as written, in order, in an empty folder.

The README's run in test_install.py, from the installed package.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT, PROGRAMS = Path(__file__).parent.parent, Path(sys.executable).parent
PAGES = [ROOT / "docs/python.md", *sorted(ROOT.glob("docs/*tutorial*.md"))]

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SET_UP = re.compile(
    r"^(make|docker|git clone|cd evenhand|source \.venv|\. \.venv)\b(.*\\\n)*.*$", re.MULTILINE
)


def scripts(page):
    """A page's shell blocks as one script, then its Python blocks as another."""
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    shell = SET_UP.sub("", "".join(code for language, code in blocks if language == "sh"))
    python = "".join(code for language, code in blocks if language == "python")
    return shell.replace(".venv/bin/", "").strip(), python


def follow(page, tmp_path, programs=PROGRAMS):
    """Run a page in tmp_path/work with the commands in the folder `programs`, and return what it printed."""
    (shell, python), printed = scripts(page), ""
    assert shell or python
    folder = tmp_path / "work"
    folder.mkdir()
    (tmp_path / "page.py").write_text(python, encoding="utf-8")
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(tmp_path / "state")}
    for command in (["bash", "-euxo", "pipefail", "-c", shell], [programs / "python", tmp_path / "page.py"]):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        printed += done.stdout
    return printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_as_written(page, tmp_path):
    follow(page, tmp_path)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

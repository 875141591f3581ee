import re
import shlex
from pathlib import Path

import pytest
from tools.commands import dctnet

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "engines/README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_readmes_commands_run_on_the_demos_bag(tmp_path):
    lines = re.findall(r"^dctnet (.*)", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE)
    assert lines
    for line in ["demo --frames 6", *lines]:
        run = dctnet(*shlex.split(line, comments=True), cwd=tmp_path)
        assert run.returncode == 0, f"dctnet {line}\n{run.stdout}\n{run.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]

"""`benchmarks/report.py`, on scripts and pages of its own."""

import pytest
import report
from figures import ROOT

PAGE = """# Title

<!-- figures: good 'a b' \\1 -->
old
<!-- end -->
between
<!-- figures: bad -->
kept
<!-- end -->
"""
DRAW = "import os, sys; open(os.environ['KONRUL_CHARTS'] + '/{}.svg', 'w').write('new'); "


@pytest.fixture
def root(tmp_path):
    for name, text in {
        "docs/page.md": PAGE,
        "docs/bad.svg": "old",
        "benchmarks/good.py": DRAW.format("good") + "print(*sys.argv[1:], sep='|')",
        "benchmarks/bad.py": DRAW.format("bad") + "print('half'); sys.exit(1)",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(("names", "status"), [([], 1), (["good"], 0)])
def test_a_block_is_replaced_whole_or_not_at_all(root, names, status):
    assert report.main(names, root) == status
    assert {path.name: path.read_text() for path in (root / "docs").iterdir()} == {
        "page.md": PAGE.replace("old\n", "\na b|1\n\n"),
        "good.svg": "new",
        "bad.svg": "old",
    }


@pytest.mark.parametrize(("names", "page"), [(["goood"], PAGE), ([], PAGE.replace("end", "", 1))])
def test_an_unknown_name_or_an_open_block_changes_nothing(root, names, page):
    (root / "docs/page.md").write_text(page)
    with pytest.raises(SystemExit, match="2"):
        report.main(names, root)
    assert (root / "docs/page.md").read_text() == page


def test_every_block_in_the_docs_has_its_script():
    texts = (page.read_text() for page in ROOT.glob("docs/*.md"))
    names = {block["name"] for text in texts for block in report.BLOCK.finditer(text)}
    assert {"lifting", "speed"} <= names <= {path.stem for path in ROOT.glob("benchmarks/*.py")}

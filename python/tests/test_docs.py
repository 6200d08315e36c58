"""The Python snippets of each page run as they stand, one after the other."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("LOSSMITH_MANUAL", Path(__file__).parents[2]))
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = {page.name: "\n".join(SNIPPET.findall(page.read_text(encoding="utf-8"))) for page in PAGES}


@pytest.mark.parametrize("page", [page for page, code in CODE.items() if code])
def test_the_snippets_run(page, run_python):
    run_python(CODE[page])

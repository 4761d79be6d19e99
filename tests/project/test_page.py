"""The page, in a real browser."""

import shutil
from dataclasses import replace
from pathlib import Path

import konrul
import pytest
from konrul.cli import main
from konrul.project.page import page
from playwright.sync_api import sync_playwright
from project.projects import FILTER, MATVEC, each, write

MARKUP = '</pre></script><img src="x" onerror="alert(1)"> &amp; {{ 7 * 7 }}'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        options = [*QUIET, "--disable-quic", "--no-first-run", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


@pytest.fixture
def tab(browser):
    """It may ask for nothing but the page, and report no error."""
    with browser.new_context(offline=True) as context:
        tab, requests, errors = context.new_page(), [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda message: errors.append(message.text))
        yield tab
    assert (len(requests), errors) == (1, [])


def shown(tab):
    return tab.locator(".function:not([hidden]) summary b").all_text_contents()


def test_the_page_shows_and_filters_functions(tab):
    source = each(f"y[i] * 2 /* {MARKUP} */", "double_it")
    write('p/<b>"a.c', source + FILTER)
    write("p/b.c", MATVEC)
    write("p/broken.c", f"#error {MARKUP}\n")
    assert main(["scan", "p", "--html", "report.html", "--to", "torch"]) == 0
    tab.goto(Path("report.html").resolve().as_uri())
    assert shown(tab) == ["matvec", "double_it", "iir"]
    assert tab.locator("#places .bar i").count() == 3

    matvec, double, _ = tab.locator(".function").all()
    for row in (matvec, double):
        row.locator("summary").click()
        row.locator(".source .keyword").first.wait_for()
    assert double.locator(".source").text_content() == source
    assert MARKUP in tab.locator("#unread").text_content()
    assert tab.locator("img").count() == 0
    for text in ("y[i] += a[i,j] * x[j]", "proved", "does not overlap", "def matvec(", "torch"):
        assert text in matvec.inner_text()
    left, right = (matvec.locator(part).bounding_box() for part in (".source", ".einsum"))
    assert left["x"] + left["width"] <= right["x"]

    for button, names in [
        ("#causes button", ["iir"]),
        ("button[data-status=lifted]", ["matvec", "double_it"]),
        ("#places button >> nth=0", ["double_it", "iir"]),
    ]:
        tab.click(button)
        assert shown(tab) == names
        tab.click("#clear")
    tab.fill("#search", "X[J] b.c:1")
    assert shown(tab) == ["matvec"]
    assert tab.text_content("#shown") == "1 of 3"


def test_two_thousand_functions_can_be_searched(tab):
    write("p/a.c", MATVEC)
    scan = konrul.scan("p", to="numpy")
    many = tuple(replace(scan.functions[0], name=f"kernel_{n}_") for n in range(2000))
    write("report.html", page(replace(scan, functions=many), "p"))
    tab.goto(Path("report.html").resolve().as_uri())
    tab.fill("#search", "kernel_1999_")
    assert shown(tab) == ["kernel_1999_"]

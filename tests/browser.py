"""Opens a page in headless Chromium, and fails if it logs an error or asks the network for anything."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
PAPER = {"width": 672, "height": 1000}  # A4 within its margins.
AXE = Path(__file__).parents[1] / ".venv-tools/node_modules/axe-core/axe.min.js"


@contextmanager
def opened(path, viewport=LAPTOP, **options):
    """`options` are those of Playwright's `new_page`, such as `java_script_enabled`."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed, so pages cannot be tested in a browser.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport=viewport, offline=True, **options)
        faults = []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda it: it.url.split("#")[0] != path.as_uri() and faults.append(it.url))
        page.goto(path.as_uri())
        yield page
        browser.close()
    assert not faults


def overflows(page):
    """Whether the page scrolls sideways."""
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def accessibility_faults(page):
    """What axe-core finds, with every part unfolded, in the light theme and the dark one."""
    if not AXE.exists():
        pytest.skip("axe-core is not installed. Run: npm install --prefix .venv-tools axe-core")
    page.evaluate(AXE.read_text())
    page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")
    found = []
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        found += [(theme, it["id"], it["nodes"][0]["html"]) for it in violations]
    page.emulate_media(color_scheme="light")
    return found

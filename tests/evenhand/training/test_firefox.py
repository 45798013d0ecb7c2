"""The run's report in Firefox, which Playwright cannot drive in the build that people install."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

from browser import AXE

FIREFOX, DRIVER = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
pytestmark = pytest.mark.skipif(
    not (FIREFOX and DRIVER and AXE.exists()), reason="It needs Firefox, geckodriver and axe-core."
)
SHOWN = """return [...document.querySelectorAll("[data-shown-for]")]
    .filter((part) => part.offsetHeight).map((part) => part.dataset.shownFor)"""


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as driver:
        yield driver


def test_the_choice_follows_the_mouse_the_keyboard_and_back(run, firefox):
    chosen, free = run.result.chosen, run.result.unconstrained
    firefox.get((run.folder / "report.html").as_uri())
    dot = firefox.find_element("css selector", f'svg [data-choose="{free}"]')
    firefox.execute_script("arguments[0].scrollIntoView({block: 'center'})", dot)
    ActionChains(firefox).click(dot).perform()
    assert firefox.execute_script(SHOWN) == [free] * 2 and firefox.current_url.endswith(free)
    firefox.back()
    assert firefox.execute_script(SHOWN) == [chosen] * 2
    assert firefox.find_element("css selector", "select").get_property("value") == chosen
    firefox.execute_script("arguments[0].focus()", dot)
    ActionChains(firefox).send_keys(Keys.SPACE).perform()
    assert firefox.execute_script(SHOWN) == [free] * 2

    firefox.execute_script(AXE.read_text())
    assert (
        firefox.execute_async_script("axe.run().then(it => arguments[0](it.violations.map(it => it.id)))")
        == []
    )
    assert not firefox.execute_script("return document.documentElement.scrollWidth > innerWidth")

"""The plan's report and a community's own, in a browser."""

import csv

import pandas as pd
import pytest

from browser import LAPTOP, PHONE, opened, overflows
from city import ward
from evenhand.planning import allocate, plan
from evenhand.planning.local import community_state

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The plan, its folder, and one community's own page."""
    folder = tmp_path_factory.mktemp("pages")
    wards = {SCRIPT: ward(900, 0.1, 60_000), FORMULA: ward(700, 0.9, 20_000), "../up": ward(800, 0.8, 30_000)}
    city = pd.concat(it.assign(ward=name) for name, it in wards.items()).replace("White", SCRIPT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        options = {"income": "income", "poverty_line": 30_000, "sensitive": "race", "advantaged": SCRIPT}
        result = plan(city, by="ward", budget=2e6, max_gap_per_resident=100, out=folder / "plan", **options)
        return result, folder / "plan", community_state(SCRIPT) / "report.html"


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_both_pages_fit_and_keep_names_as_text(made, viewport):
    _, folder, own = made
    for path, expected in ((folder / "report.html", "Parity moved"), (own, "Jensen-Shannon")):
        with opened(path, viewport) as page:
            text = page.inner_text("body")
            assert SCRIPT in text and expected in text and not overflows(page)


def test_the_slider_gives_a_command_that_reproduces_its_grants(made):
    result, folder, _ = made
    with opened(folder / "report.html") as page:
        shown = page.locator("[data-shown-for]:visible")
        assert "--max-gap-per-resident 100.00 " in shown.inner_text()
        page.locator("input[type=range]").fill("10")
        limit = float(shown.locator("pre").inner_text().split()[4])
        cells = shown.locator("tr", has_text=FORMULA).locator("td").all_inner_texts()
        page.emulate_media(media="print")
        assert shown.is_visible() and not page.locator("input[type=range]").is_visible()
    again = allocate(result, max_gap_per_resident=limit).grants[FORMULA]
    assert limit > 100 and again == pytest.approx(float(cells[1][1:].replace(",", "")), abs=10)


def test_names_stay_text_in_spreadsheets_and_come_back(made):
    result, folder, _ = made
    for name in ("allocation.csv", "intervals.csv"):
        rows = csv.reader((folder / name).read_text().splitlines())
        assert {row[0] for row in rows} == {"community", SCRIPT, f"'{FORMULA}", "../up"}
    assert allocate(folder / "allocation.csv", budget=2e6, max_gap_per_resident=100).grants == result.grants


def test_a_ready_table_without_groups_has_a_page_too(tmp_path):
    allocate(
        pd.DataFrame({"community": ["a"], "population": [5], "need": [0]}), budget=9, out=tmp_path / "plan"
    )
    with opened(tmp_path / "plan/report.html") as page:
        text = page.inner_text("body")
    assert "Parity is undefined" in text and "$9.00 is unspent" in text

"""The plan's report and a community's own, in a browser."""

import csv
import re
import shlex

import pandas as pd
import pytest

from browser import LAPTOP, PHONE, accessibility_faults, opened, overflows
from city import ward
from deployment import evenhand
from evenhand.planning import allocate, load_plan, plan
from evenhand.planning.local import community_state
from evenhand_client.community.ledger import Ledger
from evenhand_core.planning.question import Question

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
        earlier = Question(**options, no_privacy=True)
        community_state(SCRIPT).mkdir(parents=True)
        Ledger(community_state(SCRIPT)).record("earlier", earlier, 0, {})
        result = plan(city, by="ward", budget=2e6, max_gap_per_resident=100, out=folder / "plan", **options)
        return result, folder / "plan", community_state(SCRIPT) / "report.html"


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_both_pages_fit_and_keep_names_as_text(made, viewport):
    _, folder, own = made
    for path, expected in ((folder / "report.html", "Parity moved"), (own, "Jensen-Shannon")):
        with opened(path, viewport) as page:
            text = page.inner_text("body")
            assert SCRIPT in text and expected in text and not overflows(page)
            assert not accessibility_faults(page)


def test_every_stop_of_the_slider_has_a_command_that_gives_its_table(made, tmp_path, monkeypatch):
    monkeypatch.setattr("evenhand_planner.front.FRONT_POINTS", 4)
    folder = tmp_path / "it's a plan"
    # The plan lies between two stops, and leaves a stop with more noise no room.
    result = allocate(made[0], max_gap_per_resident=100.004)
    allocate(result, max_misplaced=result.result.misplaced, out=folder)
    with opened(folder / "report.html") as page:
        shown, slider, stops = page.locator("[data-shown-for]:visible"), page.locator("input[type=range]"), []
        assert "In this plan" in shown.inner_text()
        for stop in range(int(slider.get_attribute("max")) + 1):
            slider.fill(str(stop))
            rows = [row.split("\t") for row in shown.locator("tbody tr").all_inner_texts()]
            stops.append((shown.locator("pre").inner_text(), {row[0]: row[1:3] for row in rows}))
        page.emulate_media(media="print")
        assert shown.is_visible() and not slider.is_visible()
    assert len(stops) == 5
    for command, table in stops:
        evenhand(*(words := shlex.split(command))[1:])
        assert table == {
            it.name: [f"${it.grant:,.0f}", "${:,.0f} to ${:,.0f}".format(*it.grant_interval)]
            for it in load_plan(words[-1]).result.communities
        }


def test_the_slider_is_the_first_tab_stop_and_agrees_with_the_figures_after_back_and_without_scripts(made):
    def shown(page):
        return page.locator("[data-shown-for]:visible").get_attribute("data-shown-for")

    with opened(made[1] / "report.html") as page:
        first = shown(page)
        page.keyboard.press("Tab")
        page.keyboard.press("End")
        assert shown(page) == page.input_value("input") == page.get_attribute("input", "max") != first
        assert "per resident" in page.get_attribute("input", "aria-valuetext")
        page.go_back()
        assert shown(page) == page.input_value("input") == first
        lines = page.locator("figure", has=page.locator(".line-label")).locator("polyline")
        styles = lines.evaluate_all("all => all.map(it => getComputedStyle(it).stroke)")
        assert len(set(styles)) == len(styles) == page.locator(".line-label").count() > 2
    with opened(made[1] / "report.html", java_script_enabled=False) as page:
        assert not page.locator("input").is_visible()
        page.locator("noscript a").nth(2).click()
        assert shown(page) == "2"


def test_a_right_to_left_name_leaves_the_dollar_sign_before_its_amount(tmp_path):
    name = "\u062d\u064a \u0627\u0644\u0645\u064a\u0646\u0627\u0621"
    table = pd.DataFrame({"community": [name, "b"], "population": 9, "need": [1200, 900]})
    allocate(table, budget=2100, out=tmp_path / "plan")
    with opened(tmp_path / "plan/report.html") as page:
        sign, digit = page.locator("b", has_text=name).evaluate("""(part) => [0, 1].map((step) => {
            const text = part.lastChild, at = text.data.indexOf("$") + step, range = new Range();
            range.setStart(text, at), range.setEnd(text, at + 1);
            return range.getBoundingClientRect().x;
        })""")
    assert sign < digit


def test_the_sliders_table_lists_every_community(tmp_path):
    table = pd.DataFrame({"community": range(60), "population": 9, "need": range(100, 6100, 100)})
    allocate(table.assign(disadvantaged=table.index < 20), budget=900, out=tmp_path / "plan")
    stops = (tmp_path / "plan/report.html").read_text().split("<div data-shown-for")[1:]
    assert {stop.partition("</table>")[0].count("<tr><td>") for stop in stops} == {60}


def test_a_communitys_page_says_what_left_and_remembers_a_release_without_privacy(made):
    text = made[2].read_text()
    today = r"\d{4}-\d\d-\d\d at \d\d:\d\d UTC"
    assert re.search(f"On {today}, one generator of [0-9,]+ bytes went to the planner", text)
    assert re.search(f"from a budget of \\$2,000,000, told on {today}", text)
    assert re.search(f"On {today} this community made a release without privacy", text)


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

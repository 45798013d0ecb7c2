"""The run's report and a site's page, in a browser."""

from dataclasses import replace

import pytest

from browser import LAPTOP, PHONE, opened, overflows
from evenhand.reports.run import render_run


def shown(page):
    return page.locator("section:visible")


def test_the_report_leads_with_the_cost_and_the_gap(run):
    chosen, free = (run.result.kept(it).held for it in (run.result.chosen, run.result.unconstrained))
    with opened(run.folder / "report.html") as page:
        lead = page.inner_text(".lead")
        assert f"gives up {100 * (free.balanced_accuracy - chosen.balanced_accuracy):.1f} points" in lead
        assert f"remains is {100 * chosen.gap:.1f} points, against {100 * free.gap:.1f} points" in lead
        assert run.result.chosen in shown(page).inner_text()
        assert page.locator("h2").all_inner_texts() == [
            "The trade-off",
            "Progress by round",
            "What the search tried",
            "Model card",
        ]
        assert "can still stand in for it" in page.inner_text("main")


def test_choosing_a_point_shows_its_counts_and_its_command(run):
    first, free = run.result.models[0], run.result.kept(run.result.unconstrained)
    with opened(run.folder / "report.html") as page:
        assert page.locator("svg [data-choose]").count() == len(run.result.models)
        page.click(f'svg [data-choose="{free.id}"] circle')
        assert f"--model {free.id}" in shown(page).locator("pre").inner_text()
        assert shown(page).locator("table").last.locator("td").all_inner_texts() == [
            str(count)
            for it in free.held.groups
            for count in (it.true_positives, it.false_positives, it.false_negatives, it.true_negatives)
        ]
        page.select_option("select", first.id)
        assert f"--model {first.id}" in shown(page).inner_text()
        assert page.get_attribute("svg .chosen", "data-choose") == first.id


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_names_stay_text_and_pages_fit_the_screen_and_the_paper(run, viewport):
    for path in (run.folder / "report.html", run.site_pages / "<i>north.html"):
        with opened(path, viewport) as page:
            text = page.inner_text("main")
            assert all(name in text for name in ("<script>alert(1)</script>", "=1+1", "<i>north"))
            assert page.locator("script").count() == 1
            assert not overflows(page)
            page.emulate_media(media="print")
            assert not overflows(page) and not page.locator("select").is_visible()


def test_a_site_sees_its_own_rows(run, sites):
    decided = run.classifier().predict(sites["east"])
    with opened(run.site_pages / "east.html") as page:
        row = page.locator("table").nth(1).locator("tr", has_text="=1+1").locator("td").all_inner_texts()
    mine = decided[sites["east"]["sex"] == "=1+1"]
    assert row[0] == str(len(mine))
    assert float(row[1].rstrip("%")) == pytest.approx(100 * mine.mean(), abs=3)  # The page corrects it.


def test_a_run_without_a_choice_or_defined_rates_says_so(run):
    undefined = dict.fromkeys(["gap", "gap_interval", "balanced_accuracy", "balanced_accuracy_interval"])
    models = [
        it.model_copy(update={"held": it.held.model_copy(update=undefined)}) for it in run.result.models
    ]
    result = run.result.model_copy(update={"chosen": None, "models": models, "trials": (), "rounds": ()})
    page = render_run(replace(run, result=result))
    assert "No useful model for repaid meets the limit" in page
    assert "The gap is undefined" in page and "nan" not in page.split("<main>")[1].split("</main>")[0]

"""The run's report and a site's page, in a browser."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from browser import LAPTOP, PAPER, PHONE, accessibility_faults, opened, overflows
from evenhand.reports import group_words, run_words
from evenhand.reports.run import render_run
from federated import run_of
from lenders import applicants

HARBOUR = "الميناء"


def text_of(page):
    return page.inner_text("main")


def figures_in(text):
    return [float(it) for it in re.findall(r"(\d+\.\d)(?:%| points)", text)]


def shown_model(page):
    """Every part of the page must agree on it."""
    [model] = set(
        page.locator("[data-shown-for]:visible").evaluate_all("all => all.map(it => it.dataset.shownFor)")
    )
    return model


@pytest.fixture(scope="module")
def scorecard(tmp_path_factory):
    """Its groups are an intersection, one of them with a right-to-left name, and 0 is the wanted outcome."""
    frame = applicants(3600).replace({"port": HARBOUR})
    settings = {"sensitive": ["sex", "region"], "favorable": "no", "notion": "equal-opportunity"}
    run = run_of(frame, family="scorecard", **settings, max_gap=None, min_ratio=0.7)
    return run.save(tmp_path_factory.mktemp("it's a card") / "run")


def test_the_first_screen_gives_one_answer_whose_figures_subtract(run):
    chosen, free = (run.result.kept(it).held for it in (run.result.chosen, run.result.unconstrained))
    with opened(run.folder / "report.html") as page:
        answer = page.locator(".answer:visible")
        assert answer.bounding_box()["y"] < 250
        assert f"So “{chosen.widest.behind}” is behind by" in answer.inner_text()
        ahead, behind, gap = figures_in(answer.inner_text())
        assert gap == pytest.approx(ahead - behind) == pytest.approx(100 * chosen.gap, abs=0.1)

        tiles = figures_in(" ".join(page.locator(".figures:visible dd").all_inner_texts()))
        reached, _, given_up = figures_in(page.locator("p:visible", has_text="accuracy alone").inner_text())
        assert tiles == [gap, round(100 * chosen.balanced_accuracy, 1)]
        assert reached == round(100 * free.balanced_accuracy, 1) == pytest.approx(tiles[1] + given_up)
        missed = max(chosen.groups, key=lambda it: -it.true_positive_rate)
        assert f"it misses {1 - missed.true_positive_rate:.0%} of “{missed.name}”" in text_of(page)


def test_a_chosen_dot_takes_over_the_page_the_link_and_the_print(run):
    chosen, free = run.result.chosen, run.result.kept(run.result.unconstrained)
    with opened(run.folder / "report.html") as page:
        page.click(f'svg [data-choose="{free.id}"] .dot')
        assert shown_model(page) == free.id == page.input_value("select")
        assert "This model misses the fairness limit" in page.locator(".answer:visible").inner_text()
        assert page.get_attribute("svg [aria-current]", "data-choose") == free.id
        assert free.id in page.text_content("[role=status]")
        page.emulate_media(media="print")
        assert shown_model(page) == free.id and not page.locator("select").is_visible()
        page.emulate_media(media="screen")

        page.reload()
        assert page.url.endswith(f"#choice-{free.id}") and shown_model(page) == free.id
        page.go_back()
        assert shown_model(page) == chosen == page.input_value("select")


def test_every_dot_is_reached_by_a_click_on_its_centre_and_by_the_keyboard(run):
    with opened(run.folder / "report.html") as page:
        dots = page.locator("svg [data-choose]")
        assert dots.count() == len(run.result.models)
        dots.first.scroll_into_view_if_needed()
        boxes = {it.get_attribute("data-choose"): it.locator(".dot").bounding_box() for it in dots.all()}
        centres = {key: (it["x"] + it["width"] / 2, it["y"] + it["height"] / 2) for key, it in boxes.items()}
        for key in centres:
            box = page.locator(f'svg [data-choose="{key}"] .dot').bounding_box()
            page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            assert centres[shown_model(page)] == pytest.approx(centres[key], abs=1.5)

        leftmost, second, *_ = sorted(centres, key=lambda it: centres[it][0])
        assert page.locator('svg [tabindex="0"]').count() == 1
        page.locator(f'svg [data-choose="{leftmost}"]').focus()
        page.keyboard.press("Space")
        assert shown_model(page) == leftmost
        page.keyboard.press("ArrowRight")
        assert shown_model(page) == second
        assert (
            page.evaluate("getComputedStyle(document.activeElement.querySelector('.ring')).stroke") != "none"
        )


def test_without_scripts_every_model_is_a_link_and_no_control_is_dead(run):
    with opened(run.folder / "report.html", java_script_enabled=False) as page:
        assert not page.locator("select").is_visible()
        page.click("summary >> text=as a table")
        for model in run.result.models:
            page.click(f'table [data-choose="{model.id}"]')
            shown = page.locator("[data-shown-for]:visible").all()
            assert [it.get_attribute("data-shown-for") for it in shown] == [model.id] * 2


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_names_stay_text_and_pages_fit_the_screen_and_the_paper(run, scorecard, viewport):
    for path in (
        run.folder / "report.html",
        run.site_pages / "<i>north.html",
        scorecard.folder / "report.html",
    ):
        with opened(path, viewport) as page:
            if scorecard.folder not in path.parents:
                assert all(
                    name in text_of(page) for name in ("<script>alert(1)</script>", "=1+1", "<i>north")
                )
            assert page.locator("script").count() == 1
            assert not accessibility_faults(page)
            assert not overflows(page)
            page.emulate_media(media="print")
            page.set_viewport_size(PAPER)
            assert not overflows(page)


def test_a_scorecards_page_draws_each_input_shows_the_gaps_rate_and_has_a_command_that_runs(
    scorecard, tmp_path
):
    held = scorecard.result.nearest.held
    with opened(scorecard.folder / "report.html") as page:
        assert sorted(page.locator(".unbroken-block:visible h3").all_inner_texts()) == sorted(
            scorecard.result.job.inputs
        )
        assert "What each input does to the gap" in text_of(page)
        assert f"\u2067{HARBOUR}\u2069" in text_of(page)
        table = page.locator("table:visible", has_text="Decisions and errors")
        column = table.locator("thead th").all_inner_texts().index("Get “no”, if truly “no” (the gap)")
        rates = figures_in(" ".join(table.locator(f"tbody td:nth-child({column + 1})").all_inner_texts()))
        assert max(rates) - min(rates) == pytest.approx(100 * held.gap, abs=0.1)
        command = page.locator("pre:visible").inner_text()
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 30)"
    applicants(50, 3).to_csv(tmp_path / "applicants.csv", index=False)
    subprocess.run(
        ["sh", "-c", f"PATH={Path(sys.executable).parent}:$PATH; {command}"], cwd=tmp_path, check=True
    )
    assert "reason_4" in (tmp_path / "decisions.csv").read_text()


def test_a_site_sees_its_own_rows_and_what_they_alone_would_give(run, sites):
    decided = run.classifier().predict(sites["east"])
    with opened(run.site_pages / "east.html") as page:
        table = page.locator("table", has_text="Decisions and errors")
        row = table.locator("tr", has_text="=1+1").locator("td").all_inner_texts()
        shared, alone = (
            figures_in(page.locator("tr", has_text=it).first.inner_text())[0] for it in ("Shared", "alone")
        )
        [gain] = figures_in(page.locator("p", has_text="accurate here").inner_text())
    mine = decided[sites["east"]["sex"] == "=1+1"]
    assert row[0] == str(len(mine))
    assert float(row[1].rstrip("%")) == pytest.approx(100 * mine.mean(), abs=3)  # The page corrects it.
    assert gain == pytest.approx(abs(shared - alone)) and 60 < alone < 85
    assert run.folder.name in run.site_pages.name


def test_gaps_over_different_groups_and_a_fair_model_that_bought_nothing_are_remarked_on(run):
    result, held = run.result, run.result.nearest.held
    small = held.groups[0].model_copy(update={"left_out": ("selection_rate",)})
    own = held.model_copy(update={"groups": (small, *held.groups[1:])})
    assert small.name in group_words.other_groups_compared(own, held)
    assert not group_words.other_groups_compared(held, held)
    swapped = result.model_copy(update={"unconstrained": result.chosen})
    assert "has bought nothing" in run_words.cost(swapped, result.kept(result.unconstrained))


def test_a_run_without_a_choice_says_so_once_and_in_one_way(run):
    undefined = dict.fromkeys(
        ["gap", "gap_interval", "balanced_accuracy", "balanced_accuracy_interval", "widest"]
    )
    first = run.result.models[0]
    useless = first.model_copy(update={"useful": False, "held": first.held.model_copy(update=undefined)})
    result = run.result.model_copy(update={"chosen": None, "models": [useless], "trials": (), "rounds": ()})
    page = render_run(replace(run, result=result)).split("<main>")[1].split("</main>")[0]
    assert "No useful model meets the limit" in page and "does no better than chance" in page
    assert "neither confirmed" not in page and "nan" not in page and "1 model as a table" in page

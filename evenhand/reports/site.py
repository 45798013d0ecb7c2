"""A site's own page: the federation's chosen model on this site's rows. It never leaves the site."""

from evenhand.reports import group_words, run_words
from evenhand.reports.page import render
from evenhand_core.training.result import RunResult, SiteFigures


def render_site(result: RunResult, own: SiteFigures) -> str:
    return render(
        "site.html",
        result=result,
        job=result.job,
        own=own,
        model=result.kept(own.model),
        words=run_words,
        groups=group_words,
    )

"""A site's own page."""

from html import escape

from evenhand_core.training.result import RunResult, SiteFigures


def render_site(result: RunResult, own: SiteFigures) -> str:
    return f"<!doctype html><meta charset=utf-8><pre>{escape(own.model_dump_json(indent=1))}</pre>"

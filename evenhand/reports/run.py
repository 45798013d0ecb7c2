"""A run's report.html."""

from html import escape

from evenhand_core.training.result import RunResult


def render_run(result: RunResult) -> str:
    return f"<!doctype html><meta charset=utf-8><pre>{escape(result.model_dump_json(indent=1))}</pre>"

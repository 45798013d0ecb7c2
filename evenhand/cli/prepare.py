"""Commands that come before training or planning."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli.options import OptionsOf, Reading
from evenhand.cli.output import Json, print_json, print_table, say, warn
from evenhand.cli.train import TrainingOptions
from evenhand_core.errors import InputError
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms

_OF_A_PLAN = ("income", "income_ratio", "poverty_line", "household_size", "advantaged_where", "weight")
PlanOptions = Annotated[
    dict[str, Any],
    OptionsOf((Question, Terms), only=(*_OF_A_PLAN, "max_weight", "attribute_epsilon", "budget", "rule")),
]


def split(
    data: Annotated[Path, typer.Argument(help="The table to deal out.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the files.")],
    *,
    sites: Annotated[int | None, typer.Option(metavar="N", help="Deal rows evenly and at random.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="One site for each value, or range.")
    ] = None,
    at: Annotated[str | None, typer.Option(metavar="30,40", help="Where the ranges of --by begin.")] = None,
    test: Annotated[float, typer.Option(metavar="FRACTION", help="Hold this share out as test.csv.")] = 0,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1)] = 0,
    read: Reading,
    as_json: Json = False,
) -> None:
    """Deal one table into site files, to try a federation out.

    \b
    Examples:
      evenhand split adult.csv --sites 3 --test 0.2 --out sites
      evenhand split adult.csv --by age --at 30,40 --out sites
    """
    from evenhand.training.split import deal, write_files
    from evenhand_core.tables import read_table

    try:
        cuts = [float(cut) for cut in at.split(",")] if at else []
    except ValueError:
        raise InputError(f"--at takes numbers such as 30,40, not {at!r}.") from None
    table = read_table(data, read, expect=[by] if by else [])
    files = deal(table, sites=sites, by=by, at=cuts, test=test, seed=seed)
    write_files(table, files, out)
    sizes = {str(out / f"{name}.csv"): len(rows) for name, rows in files.items()}
    if as_json:
        print_json(sizes)
    else:
        print_table(["File", "Rows"], [[name, f"{rows:,}"] for name, rows in sizes.items()])


def init(
    data: Annotated[
        list[Path], typer.Argument(help="Tables of your own, or several sites' drafts (.toml) to merge.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new job file.")],
    *,
    options: TrainingOptions,
    plan_options: PlanOptions,
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="For a plan's generators to learn. Repeatable.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="A plan's column of communities.")] = None,
    read: Reading,
) -> None:
    """Draft a job file, without ID columns and rare values, to review before you share it.

    With an income, it drafts a plan.

    \b
    Examples:
      evenhand init patients.csv --label readmitted --positive yes --sensitive sex --out job.toml
      evenhand init north.toml south.toml east.toml --out job.toml
      evenhand init city.csv --income income --poverty-line 30000 --budget 5e6 --out plan.toml
    """
    from dataclasses import replace

    from evenhand.drafting.job import draft_for
    from evenhand.drafting.schema import Schema, merge_schemas
    from evenhand.training.jobfile import JobFile, describe_left_out, job_text, lacking_settings
    from evenhand_core.documents import read_toml
    from evenhand_core.files import require_free, write_file
    from evenhand_core.tables import read_table
    from evenhand_core.training.settings import DEFAULT_MAX_GAP

    require_free(out, is_file=True)
    if plan_options or attribute or by:
        _init_plan(data, out, options | plan_options, attribute or [], by, read)
        return
    fields: dict[str, Any] = options | ({"missing": read.missing} if read.missing else {})
    if all(path.suffix.lower() == ".toml" for path in data):
        draft, fields = merge_schemas([Schema.read(path) for path in data]), read_toml(data[0]) | fields
    else:
        # A draft may come before the label and groups are agreed, so blanks let the rest be checked.
        asked = JobFile.checked(dict.fromkeys(lacking_settings(fields), "") | fields, "The job")
        named = list(filter(None, asked.named_columns))
        draft = draft_for(
            [replace(read_table(path, read, expect=named), name=str(path)) for path in data], asked
        )
        fields |= asked.model_dump(mode="json", include={"band"} & fields.keys())
    if not {"max_gap", "min_ratio"} & fields.keys() and fields.get("method") != "fedavg":
        fields = {"max_gap": DEFAULT_MAX_GAP} | fields
    fields |= draft.settings()
    if complete := not lacking_settings(fields):
        JobFile.checked(fields, "The job").resolve()
    # Each column now states its own kind.
    fields = {key: value for key, value in fields.items() if key not in ("category", "number")}
    write_file(out, job_text(fields).encode())
    for warning in draft.warnings:
        warn(warning)
    if draft.left_out:
        say(f"Left out: {describe_left_out(draft.left_out)}.")
    say(f"Wrote {out} with {len(draft.columns)} columns. Review its categories before you share it.")
    if "epsilon" in fields:
        say("This draft itself is exact. The job's ε covers its training, and not the values that it lists.")
    if not complete:
        say("Fill in label, positive and sensitive at its top.")


def _init_plan(
    data: list[Path], out: Path, options: dict[str, Any], attributes: list[str], by: str | None, read: Reading
) -> None:
    from evenhand.planning.draft import draft_plan
    from evenhand_core.files import write_file
    from evenhand_core.tables import read_table

    if isinstance(sensitive := options.get("sensitive"), tuple):
        if len(sensitive) > 1:
            raise InputError(
                "A plan has one --sensitive column. Add others with --advantaged-where COLUMN=VALUE."
            )
        options["sensitive"] = sensitive[0]
    named = [options.get(key) for key in ("income", "income_ratio", "household_size", "sensitive", "weight")]
    tables = [read_table(path, read, expect=[*filter(None, [*named, by]), *attributes]) for path in data]
    write_file(out, draft_plan(tables, options, attributes, by).encode())
    say(f"Wrote {out}. Its bands, values and cap come from your rows, so review them before you share it.")
    if "budget" not in options:
        say("Fill in its budget.")
    words = [
        "evenhand",
        "plan",
        *map(str, data),
        *(["--by", by] if by else []),
        "--job",
        str(out),
        "--forecast",
    ]
    say(f"To see its noise before any privacy is spent: {shlex.join(words)}")

"""The command that writes a model as ONNX."""

from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli.output import Json, print_json, print_table, say
from evenhand.cli.use import ModelId, RunFolder

_FEEDS = {
    "category": 'string, "" if missing',
    "number": "float64, NaN if missing",
    "date": "float64 days since 1970, NaN if missing",
}


def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .onnx file.")],
    model: ModelId = None,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, which takes raw columns and needs no Evenhand to run.

    \b
    Example:
      evenhand export run --out model.onnx
    """
    from evenhand.export import export_onnx, input_names
    from evenhand.training.run import Run

    chosen = Run.load(run).model(model)
    export_onnx(chosen, out)
    names = input_names(chosen)
    kinds = {names[column.name]: column.kind for column in chosen.encoding.job.columns}
    if as_json:
        print_json({"model": chosen.id, "out": str(out), "inputs": kinds})
    else:
        say(f"Wrote model {chosen.id} to {out}. Its outputs are prediction and score.")
        print_table(["Input", "One for each row"], [[name, _FEEDS[kind]] for name, kind in kinds.items()])

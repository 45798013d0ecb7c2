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
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A new .onnx file, or .csv for a scorecard's points.")
    ],
    model: ModelId = None,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, which takes raw columns and needs no Evenhand to run.

    \b
    Example:
      evenhand export run --out model.onnx
    """
    from evenhand.export import export_model, input_names, is_table, outputs_of
    from evenhand.training.run import Run

    chosen = Run.load(run).model(model)
    export_model(chosen, out)
    names = input_names(chosen)
    kinds = {names[column.name]: column.kind for column in chosen.encoding.job.columns}
    if as_json:
        print_json({"model": chosen.id, "out": str(out), "inputs": kinds})
    elif is_table(out):
        say(f"Wrote the points table of model {chosen.id} to {out}.")
    else:
        say(f"Wrote model {chosen.id} to {out}. Its outputs are {', '.join(outputs_of(chosen))}.")
        print_table(["Input", "One for each row"], [[name, _FEEDS[kind]] for name, kind in kinds.items()])

"""A model as an ONNX file that takes raw columns and uses only standard operators."""

import json
from pathlib import Path

from onnx import ModelProto, TensorProto, helper

from evenhand.export.encoding import EncodingGraph
from evenhand.training.points import points_table
from evenhand_core.files import require_free, write_file
from evenhand_core.training.model import Model

OPSET, IR_VERSION = 20, 9
OUTPUTS = {"prediction": TensorProto.INT64, "score": TensorProto.DOUBLE, "probability": TensorProto.DOUBLE}


def export_model(model: Model, path: Path) -> None:
    """Write the model as ONNX, or to a .csv file as a scorecard's points table."""
    require_free(path, is_file=True)
    write_file(path, points_table(model) if is_table(path) else to_onnx(model).SerializeToString())


def is_table(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def outputs_of(model: Model) -> dict[str, int]:
    return {name: kind for name, kind in OUTPUTS.items() if name != "probability" or model.calibration}


def input_names(model: Model) -> dict[str, str]:
    """Each column's input is named after it, with a final underscore if an output has that name."""
    names = model.encoding.job.inputs
    renamed = {}
    for name in names:
        renamed[name] = name
        while renamed[name] in outputs_of(model) or (renamed[name] != name and renamed[name] in names):
            renamed[name] += "_"
    return renamed


def to_onnx(model: Model) -> ModelProto:
    """In double precision, like `predict`, so that both fall on the same side of zero."""
    job, names = model.encoding.job, input_names(model)
    graph = EncodingGraph(model.encoding, names)
    for value, (name, kind) in zip(model.export(graph), outputs_of(model).items(), strict=True):
        graph.add("Cast", value, to=kind, out=name)

    types = {
        names[it.name]: TensorProto.STRING if it.kind == "category" else TensorProto.DOUBLE
        for it in job.columns
    }
    inputs, outputs = (
        [helper.make_tensor_value_info(name, kind, ["rows"]) for name, kind in side.items()]
        for side in (types, outputs_of(model))
    )
    exported = helper.make_model(
        helper.make_graph(graph.nodes, model.id, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="evenhand",
    )
    kinds = json.dumps({names[column.name]: column.kind for column in job.columns})
    helper.set_model_props(
        exported, {"evenhand_model": model.id, "label": job.label, "positive": job.positive, "inputs": kinds}
    )
    return exported

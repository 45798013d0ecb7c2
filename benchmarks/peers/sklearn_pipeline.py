"""The peer of scoring.py: a scikit-learn pipeline with one-hot columns and Evenhand's hidden layers.

fit RUN DATA PIPELINE        fit on the run's input columns
score PIPELINE DATA [OUT]    decide on every row, and write prediction and score if OUT is given
"""

import pickle
import sys
from pathlib import Path

import pandas as pd


def read(path: str, columns: list[str]) -> pd.DataFrame:
    """With pandas' fastest parser, which uses every core."""
    return pd.read_csv(path, usecols=columns, engine="pyarrow", keep_default_na=False)


def fit(run: str, data: str, saved: str) -> None:
    from sklearn.compose import make_column_transformer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    import evenhand
    from evenhand_core.training.network import HIDDEN

    job = evenhand.load_run(run).result.job
    frame = read(data, [*job.inputs, job.label])
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [it.name for it in job.columns if it.kind == "category"]),
        (StandardScaler(), [it.name for it in job.columns if it.kind != "category"]),
    )
    pipeline = make_pipeline(encoder, MLPClassifier(HIDDEN, early_stopping=True, random_state=0))
    pipeline.fit(frame[job.inputs], frame[job.label].str.strip() == job.positive)
    Path(saved).write_bytes(pickle.dumps(pipeline))


def score(saved: str, data: str, out: str | None = None) -> None:
    pipeline = pickle.loads(Path(saved).read_bytes())
    scores = pipeline.predict_proba(read(data, list(pipeline.feature_names_in_)))[:, 1]
    if out:
        decided = pd.DataFrame(
            {"prediction": (scores > 0.5).astype("int8"), "score": scores.astype("float32")}
        )
        decided.to_csv(out, index=False)


if __name__ == "__main__":
    {"fit": fit, "score": score}[sys.argv[1]](*sys.argv[2:])

"""One default XGBoost fit on all sites' files together: python pooled_xgboost.py LABEL POSITIVE FILE..."""

import sys

import pandas as pd
from xgboost import XGBClassifier

label, positive, *files = sys.argv[1:]
rows = pd.concat(
    (pd.read_csv(it, engine="pyarrow", keep_default_na=False) for it in files), ignore_index=True
)
labels = rows.pop(label).astype(str) == positive
rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
XGBClassifier(enable_categorical=True).fit(rows, labels)

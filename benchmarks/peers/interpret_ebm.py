"""An Explainable Boosting Machine without interactions on pooled rows, and its AUC on test rows.

python interpret_ebm.py LABEL POSITIVE SENSITIVE EPSILON TEST_FILE SITE_FILE...

An EPSILON of 0 means no privacy. The private machine is told each column's range, which costs it nothing.
"""

import json
import sys
import warnings

import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from interpret.privacy import DPExplainableBoostingClassifier
from sklearn.metrics import roc_auc_score

label, positive, sensitive, epsilon, test_file, *site_files = sys.argv[1:]
train, test = pd.concat(map(pd.read_csv, site_files)), pd.read_csv(test_file)
labels, test_labels = (it.pop(label).astype(str) == positive for it in (train, test))
train, test = (it.drop(columns=sensitive) for it in (train, test))
if float(epsilon):
    warnings.simplefilter("ignore")  # It warns that it takes the ranges and categories from the rows.
    machine = DPExplainableBoostingClassifier(epsilon=float(epsilon), delta=1e-6)
else:
    machine = ExplainableBoostingClassifier(interactions=0, n_jobs=-1)
machine.fit(train, labels)
print(json.dumps({"auc": roc_auc_score(test_labels, machine.decision_function(test))}))

"""What a user of scikit-learn runs to label a table: predict_table.py FOLDER ROWS.csv"""

import json
import pickle
import sys
from pathlib import Path

import pandas as pd

model = pickle.loads(Path(sys.argv[1], "table.pickle").read_bytes())
print(json.dumps(model.predict_proba(pd.read_csv(sys.argv[2])[model.feature_names_in_]).tolist()))

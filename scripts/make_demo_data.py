"""Make the demo's files: out-of-fold predictions of two models on each of scikit-learn's bundled data sets.

Run from the project's root: python scripts/make_demo_data.py
"""

from pathlib import Path

import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDER = Path(__file__).parent.parent / "src" / "calipers" / "demo"


def probabilities(model, data):
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    return cross_val_predict(model, data.data, data.target, cv=folds, method="predict_proba")


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))


def cancer():
    data = datasets.load_breast_cancer()
    malignant = list(data.target_names).index("malignant")
    return {
        "label": data.target_names[data.target],
        "naive_bayes": probabilities(GaussianNB(), data)[:, malignant],
        "logistic": probabilities(logistic(), data)[:, malignant],
        "radius": data.data[:, 0],
    }


def digits():
    data = datasets.load_digits()
    columns = {"label": data.target}
    for name, model in (("forest", RandomForestClassifier(random_state=0)), ("logistic", logistic())):
        columns |= {f"{name}_{digit}": column for digit, column in enumerate(probabilities(model, data).T)}
    return columns


def diabetes():
    data = datasets.load_diabetes(scaled=False)
    columns = {"target": data.target}
    for name, model in (("neighbours", KNeighborsRegressor()), ("ridge", RidgeCV())):
        pipeline = make_pipeline(StandardScaler(), model)
        columns[name] = cross_val_predict(pipeline, data.data, data.target, cv=KFold(10, shuffle=True, random_state=0))
    return columns | {"age": data.data[:, 0], "sex": data.data[:, 1]}


if __name__ == "__main__":
    for make, digits_kept in ((cancer, 12), (digits, 4), (diabetes, 6)):
        pd.DataFrame(make()).to_csv(FOLDER / f"{make.__name__}.csv", index=False, float_format=f"%.{digits_kept}g")

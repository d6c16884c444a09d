"""Trains two models on invented loans, and exports them with a sample of their rows.

network.onnx is the guide's, and logistic.onnx is the one inside `argos demo`.
"""
import numpy as np
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

random = np.random.default_rng(1)
income = random.integers(15, 150, 2000) * 1000
debt = random.integers(0, 90, 2000) * 1000
years = random.integers(0, 30, 2000)
rows = np.column_stack([income, debt, years]).astype(np.float32)
risk = debt / income - years / 60 + random.normal(0, 0.15, 2000)
outcomes = np.where(risk < 0.5, "repays", "defaults")

for name, classifier in {
    "network": MLPClassifier([16], activation="tanh", max_iter=2000, random_state=1),
    "logistic": LogisticRegression(),
}.items():
    model = make_pipeline(StandardScaler(), classifier).fit(rows, outcomes)
    with open(name + ".onnx", "wb") as file:
        file.write(to_onnx(model, rows[:1]).SerializeToString())

np.savetxt("sample.csv", rows[:100], fmt="%d", delimiter=",", header="income,debt,years", comments="")

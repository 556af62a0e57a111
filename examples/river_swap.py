"""A river program with GaussianNB, and the same program with BayesClassifier in its place."""

import numpy as np
from river import evaluate, metrics, naive_bayes, preprocessing

from bayestream import BayesClassifier


def pump(count=5000):
    """Current and flow follow the load together. A worn impeller gives less flow for it."""
    random = np.random.default_rng(0)
    for _ in range(count):
        load, worn = random.normal(), bool(random.random() < 0.2)
        current, flow = random.normal([12 + 2 * load, 80 + 10 * load - 8 * worn], [0.4, 2])
        yield {"current": current, "flow": flow}, worn


for classifier in (naive_bayes.GaussianNB(), BayesClassifier()):
    model = preprocessing.StandardScaler() | classifier
    accuracy = evaluate.progressive_val_score(pump(), model, metrics.Accuracy(), delay=50)
    print(f"{type(classifier).__name__}: {accuracy}")

# What it adds: an action for your own prices, and how well it knows each class.
loss = {"run": {False: 0, True: 100}, "stop": {False: 20, True: 0}, "inspect": 2}
model = BayesClassifier(loss=loss)
for x, worn in pump():
    model.learn_one(x, worn)
for flow in (88, 77, 66):
    print(f"flow {flow} at 12 A:", model.decide_one({"current": 12, "flow": flow})["action"])
print("worn:", model.posterior(True)["convergence"]["reason"])

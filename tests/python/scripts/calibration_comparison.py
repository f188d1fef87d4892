from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

X, y = make_classification(8000, 20, n_informative=2, n_redundant=10, random_state=0)
classifiers = [
    LogisticRegression(),
    GaussianNB(),
    CalibratedClassifierCV(GaussianNB(), method="isotonic"),
    CalibratedClassifierCV(LinearSVC(), method="sigmoid"),
    RandomForestClassifier(random_state=0),
]
for classifier in classifiers:
    print(brier_score_loss(y[2000:], classifier.fit(X[:2000], y[:2000]).predict_proba(X[2000:])[:, 1]))

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

random = np.random.default_rng(0)
topics = random.dirichlet(np.full(800, 3.0), size=4)
labels = random.integers(4, size=1500)
texts = [" ".join(f"word{word}" for word in random.choice(800, 25, p=topics[label])) for label in labels]
for classifier in [LogisticRegression(C=10, max_iter=1000), LinearSVC(C=0.5), MultinomialNB(alpha=0.1)]:
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), classifier)
    print(cross_val_score(pipeline, texts, labels, cv=3).mean())

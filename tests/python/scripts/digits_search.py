from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
steps = Pipeline([("pca", PCA(30, random_state=0)), ("svc", SVC())])
search = GridSearchCV(steps, {"svc__C": [1, 10], "svc__gamma": [1e-4, 1e-3, 1e-2]}, cv=3, n_jobs=2)
search.fit(X_train, y_train)
print(*search.cv_results_["mean_test_score"], search.score(X_test, y_test))

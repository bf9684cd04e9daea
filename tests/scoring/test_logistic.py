import numpy as np
from sklearn.linear_model import LogisticRegression

from rerankner.scoring.confidence import fit_logistic


def test_it_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(scale=4, size=(300, 5))
    right = features @ [1, -2, 0, 0.5, 3] + rng.logistic(size=300) > 0
    reference = LogisticRegression(C=0.5, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    theirs = reference.fit(features, right).coef_[0]
    np.testing.assert_allclose(fit_logistic(features, right, np.zeros(5), np.full(5, 2.0)), theirs, rtol=0, atol=1e-6)


def test_with_no_examples_the_prior_stands():
    assert fit_logistic(np.zeros((0, 2)), np.zeros(0, bool), np.array([0.3, 0.5]), np.ones(2)).tolist() == [0.3, 0.5]

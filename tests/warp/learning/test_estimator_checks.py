"""scikit-learn's own checks. They feed tables, so each row is first drawn as a small image."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import estimator_checks as checks

from warpmix import WarpClassifier, WarpKMeans

FOR_ANY_INPUT = [
    checks.check_estimator_cloneable,
    checks.check_estimator_repr,
    checks.check_valid_tag_types,
    checks.check_mixin_order,
    checks.check_no_attributes_set_in_init,
    checks.check_do_not_raise_errors_in_init_or_set_params,
    checks.check_parameters_default_constructible,
    checks.check_get_params_invariance,
    checks.check_set_params,
]
ON_ROWS = [
    checks.check_estimators_unfitted,
    checks.check_estimators_fit_returns_self,
    checks.check_estimators_overwrite_params,
    checks.check_dict_unchanged,
]
FOR_CLASSIFIERS = [
    checks.check_classifiers_regression_target,
    checks.check_classifiers_one_label,
    checks.check_requires_y_none,
    checks.check_supervised_y_2d,
]


def drawn(rows):
    rows = np.asarray(rows, float)
    return np.tensordot(rows, np.random.default_rng(0).random((rows.shape[1], 8, 8)), 1)


class Rows:
    def _begin_fit(self, X):
        return super()._begin_fit(drawn(X))

    def _thumbnails(self, X):
        return super()._thumbnails(drawn(X) if np.ndim(X) == 2 else X)


class RowClassifier(Rows, WarpClassifier):
    pass


class RowKMeans(Rows, WarpKMeans):
    pass


@pytest.mark.parametrize("check", FOR_ANY_INPUT)
@pytest.mark.parametrize("kind", [WarpClassifier, WarpKMeans])
def test_the_checks_for_any_input(kind, check):
    check(kind.__name__, kind())


@pytest.mark.parametrize("check", ON_ROWS + FOR_CLASSIFIERS)
def test_the_classifier(check):
    check("WarpClassifier", RowClassifier(pose={"search": False}))


@pytest.mark.parametrize(
    "check", [*ON_ROWS, checks.check_methods_subset_invariance, checks.check_transformer_preserve_dtypes]
)
def test_k_means(check):
    check("WarpKMeans", RowKMeans(pose={"search": False}))


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0)])
def test_distances_as_a_data_frame_and_any_random_state(random_state):
    images = drawn(np.eye(3)[[0, 0, 1, 2]])
    fit = WarpKMeans(3, random_state=random_state).set_output(transform="pandas").fit(images)
    distances = fit.transform(images)
    assert isinstance(distances, pd.DataFrame)
    assert list(distances) == ["warpkmeans0", "warpkmeans1", "warpkmeans2"]
    np.testing.assert_array_equal(fit.predict(images), distances.values.argmin(axis=1))

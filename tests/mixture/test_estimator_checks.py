"""scikit-learn's own checks, on the mixture whose pixels are independent, as they assume."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from warpmix import SpatialMixture

BY_DESIGN = {"check_methods_subset_invariance": "The proportions are fitted to each map"}


@parametrize_with_checks(
    [SpatialMixture(2, structure="EII", proportions="constant")], expected_failed_checks=lambda _: BY_DESIGN
)
def test_the_checks(estimator, check):
    check(estimator)

"""Volumes through the workflow, with their matching shared among jobs."""

import warpmix


def test_jobs_that_share_a_template_of_volumes_give_the_result_of_one(fresh):
    fresh.datasets = [
        {"name": "heads", "images": "example:head", "simulate": {"n_images": 4}, "jobs_per_template": 2}
    ]
    fresh.run()
    assert len(list((fresh.results / "heads/parts").glob("matches-*.nc"))) == 4
    simulated, shared = (
        fresh.open("heads/simulated.nc"),
        fresh.open("heads/template.nc").isel(group=0, drop=True),
    )
    alone = warpmix.TemplateEstimator().fit(simulated["images"]).result_
    for name, tolerance in {"template": 0.2, "pose": 1e-2, "coefficients": 1e-4}.items():
        assert abs(shared[name] - alone[name]).mean() < tolerance
    errors = [(shared[name] - simulated["reachable_truth"]).std() for name in ("template", "naive_mean")]
    assert errors[0] < 0.5 * errors[1]

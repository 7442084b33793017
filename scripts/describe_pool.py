from warpmix.mixture.describe.interpretation import describe_classes
from warpmix.pipeline.job import Job
from warpmix.settings.study import ClassEdits


def run(job: Job) -> None:
    edits = ClassEdits.parse(job.settings)
    model = describe_classes(
        job.read("cube")["cube"], job.read("preprocessed"), job.read("selection"), edits=edits
    )
    job.write(model.assign_attrs(title="The shared classes, on the mosaic of the samples' excerpts"))

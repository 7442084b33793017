from warpmix.io.export.templates import export_templates
from warpmix.pipeline.job import Job
from warpmix.warp.deformation.warps import align_images


def run(job: Job) -> None:
    template = job.read("template")
    aligned = align_images(job.read("images")["images"].sel(image=template["image"].values), template)
    job.write(aligned.to_dataset(name="aligned").assign_attrs(title="Each image, warped onto its template"))
    export_templates(template, job.open(job.output.result)["aligned"], job.folder / "exports")

from warpmix.api.measurements import measure
from warpmix.io.export.csv_table import write_table
from warpmix.io.export.measurements import export_measurements, measurement_table
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    template = job.read("template")
    measured = measure(template, images=job.read("images")["images"], **job.settings)
    job.write(measured)
    write_table(measurement_table(measured), job.output.table)
    export_measurements(measured, template, job.folder / "exports" / "measurements")

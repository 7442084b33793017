from warpmix.mixture.select.sweep import map_of_cell
from warpmix.pipeline.job import Job
from warpmix.plots.maps import plot_label_map
from warpmix.plots.style import new_figure
from warpmix.settings.cubes import Sweep


def run(job: Job) -> None:
    k, structure, penalty = int(job.wildcards.k), job.wildcards.structure, float(job.wildcards.penalty)
    sweep = Sweep.parse(job.settings["sweep"])
    cell = map_of_cell(job.read("features"), job.read("block"), k, structure, penalty, sweep)
    job.write(cell)
    figure, axes = new_figure()
    plot_label_map(axes, cell["labels"], title=f"K = {k}, {structure}, penalty {penalty:g}")
    figure.savefig(job.output.picture)

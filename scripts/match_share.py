from warpmix.pipeline.groups import class_of, groups_of
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.template.shared_rounds import joined_shares, match_share


def run(job: Job) -> None:
    settings = ImageSettings.among(job.settings)
    images = job.read("images")["images"]
    last = job.read("last")
    share = int(job.wildcards.share)
    groups = (images.isel(image=members) for members in groups_of(job, images).values())
    shares = (match_share(one, class_of(last, one), settings, share, job.params.n_shares) for one in groups)
    job.write(joined_shares(shares).assign_attrs(title="Matches of one round"))

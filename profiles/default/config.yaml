# Laid over any --profile, so it holds only what is right everywhere.
keep-going: true        # One data set's bad input does not stop the others.
ignore-incomplete: true # A job's files appear whole, and its record last.
nolock: true            # warpmix takes a lock of its own, which dies with its process.
rerun-triggers: mtime   # Each result's key says whether it is current; Snakemake's records are not needed.
scheduler: greedy

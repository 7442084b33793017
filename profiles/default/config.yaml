# Laid over any --profile, so it holds only what is right everywhere.
keep-going: true        # One data set's bad input does not stop the others.
rerun-incomplete: true
nolock: true            # warpmix takes a lock of its own, which dies with its process.
scheduler: greedy

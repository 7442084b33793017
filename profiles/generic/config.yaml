# For any scheduler with a submit command. As written it suits PBS Pro; docs/clusters.md has others.
executor: cluster-generic
cluster-generic-submit-cmd: >-
  qsub -V -l select=1:ncpus={threads}:mem={resources.mem_mb}mb -l walltime=$(({resources.runtime} * 60))
cluster-generic-cancel-cmd: qdel
jobs: 100
retries: 2              # Each retry doubles a job's memory and time.
latency-wait: 60

executor: slurm
jobs: 100
retries: 2              # Each retry doubles a job's memory and time.
latency-wait: 60
slurm-status-command: squeue   # Works with or without an accounting database.
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
# If your site needs them:
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition

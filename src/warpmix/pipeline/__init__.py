"""What the Snakemake workflow needs beside its rules."""

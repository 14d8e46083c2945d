"""The release files, copied out of dist/ and used as by someone who has nothing else."""

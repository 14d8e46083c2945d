"""The files of a release, copied out of dist/ and used as someone would who has nothing else."""

"""A real multi-node Kubernetes on one Linux machine. The script `lab` is its command line."""

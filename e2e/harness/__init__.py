"""What the Kubernetes tests, the demo and the timing benchmark share."""

"""Tests of the built programs, as processes and on a real Kubernetes."""

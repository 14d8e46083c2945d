"""The resources and the operator on a real API server, with no nodes."""

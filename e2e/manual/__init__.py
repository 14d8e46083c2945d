"""The manual: its generated reference, and checks that need no Kubernetes."""

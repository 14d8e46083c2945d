"""The chart and images as they are shipped, on a real Kubernetes."""

import pytest

pytest.register_assert_rewrite("e2e.kubernetes.checks", "e2e.kubernetes.disasters")

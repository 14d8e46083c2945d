"""Tests that software written for etcd runs unchanged on Quorate."""

import pytest

pytest.register_assert_rewrite("e2e.compat.moves")

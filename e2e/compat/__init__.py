"""Tests that software written for etcd runs unchanged on Quorate."""

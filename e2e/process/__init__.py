"""Tests of real member processes on loopback."""

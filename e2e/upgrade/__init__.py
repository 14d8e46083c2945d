"""Upgrades from the previous release to this checkout. `make test-upgrade` runs them."""

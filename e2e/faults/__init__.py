"""Real members on hosts and disks of their own, under faults. Start these with `run`."""

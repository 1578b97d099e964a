"""Group analysis: modules that recur across scans, their association with variables, and classification."""

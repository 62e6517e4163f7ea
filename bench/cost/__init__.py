"""What the plugin costs, against baselines measured in the same run."""

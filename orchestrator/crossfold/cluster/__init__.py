"""Where batches run. The only part of the driver that imports `distributed`, when needed."""

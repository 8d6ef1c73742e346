"""What a worker does with one partition of data that is never held whole."""

"""A run as one HTML page. Nothing here unpickles or imports what a run's folder names."""

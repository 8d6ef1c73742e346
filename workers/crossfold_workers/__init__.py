"""What runs on a worker: fitting, scoring, shortcuts and the process that hosts them."""

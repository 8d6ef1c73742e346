"""From a YAML spec or command-line options to candidates and metrics."""

"""From a YAML spec or command-line options to a validated `Spec`."""

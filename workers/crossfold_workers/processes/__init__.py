"""The processes in which fits run, so that a crash, a hang or a leak costs only one of them."""

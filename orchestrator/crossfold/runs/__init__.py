"""A spec from end to end: prepare it, run it, judge the winner, write the run folder."""

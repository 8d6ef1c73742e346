"""One search from end to end: its problem, its attempts, the winner's assessment and its folder."""

"""Shortcuts through estimators that wrap others.

The wrapper's own code runs, on stand-ins for its members. `members` has the stand-ins, `dispatch`
offers their fits to the other shortcuts, and `shortcut` puts the two together.
"""

"""Ways to choose which pairs to compute. Each proposes rounds and reads their results."""

"""Plants: what is controlled, and how its state moves in one step."""

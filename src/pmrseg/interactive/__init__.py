"""Click to fix: prompts, crops around a click, and the click network."""

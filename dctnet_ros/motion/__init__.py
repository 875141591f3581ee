"""The camera's motion, and what it makes possible: timing and fusion."""

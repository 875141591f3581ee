"""`dctnet doctor`: checks a camera or a recording, and says how to launch or what to fix."""

"""Reading a recorded run: what happened, as text or a picture, and whether the navigator would do it again."""

"""The board: pages for people, rendered here and kept live by one small script."""

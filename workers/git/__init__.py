"""The git code that agent workers and the lander share."""

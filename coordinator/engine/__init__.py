"""Takes a plan to its end: claims, leases, limits, decisions and landings. It names no feature."""

"""Claims: how they are grounded, sorted and connected."""

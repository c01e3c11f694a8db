"""A slot's checkout: how an attempt gets it, and what is read back as its change."""

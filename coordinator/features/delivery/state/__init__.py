"""A delivery's rows, and what the policy worker is told of them."""

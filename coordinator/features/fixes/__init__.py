"""Fix cycles: work that a checker has failed is repaired and checked again."""

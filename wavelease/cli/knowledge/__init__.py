"""Commands for the knowledge base, and for the files that tasks leave."""

"""One knowledge base for insights, written pages and preferences."""

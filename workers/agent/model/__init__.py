"""A model's part in an attempt: its prompts, its turns and its conversation."""

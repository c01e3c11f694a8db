"""The fault drill: a private fleet does random work, is broken again and again, and is checked.

It knows the fleet only from outside: by its commands, its API, git, and what the agents wrote down.
"""

"""A stand-in for GitHub: real git, and APIs whose requests and replies fit GitHub's descriptions.

How it behaves, as against what it may say, is only our reading of GitHub's documentation.
"""

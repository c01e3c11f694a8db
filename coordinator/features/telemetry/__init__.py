"""What agents log about their work, and fleet runs read as if they had."""

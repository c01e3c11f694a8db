"""Who is told of decisions and of runs' ends. The policy worker does the telling."""

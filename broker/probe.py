"""Says whether the Redis at WAVELEASE_REDIS_URL is fit for use. `wavelease doctor` runs this."""

import os
import sys

from redis import RedisError

from broker.connection import connect

if __name__ == "__main__":
    try:
        info = connect(os.environ["WAVELEASE_REDIS_URL"]).info()
    except (RedisError, ValueError) as error:
        sys.exit(f"WAVELEASE_REDIS_URL: {error}")
    if info.get("cluster_enabled"):
        sys.exit("Redis Cluster is not supported. Use a single server, or Sentinel.")
    print(f"version {info.get('valkey_version') or info['redis_version']}")

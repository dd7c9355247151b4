"""What the harness tells a peer. No address has a default, so none can reach the real Telegram."""

import os

API_URL = os.environ["TGBELT_API_URL"]
REDIS_URL = os.environ["TGBELT_REDIS_URL"]
TOKEN = os.environ["TGBELT_TOKEN"]
SECRET = os.environ["TGBELT_WEBHOOK_SECRET"]
PORT = int(os.environ["BENCH_PORT"])
TUNED = os.environ["BENCH_TUNED"] == "1"

# Enough that no peer waits on its own cap while the Bot API answers at once.
CONCURRENCY = 256

# Printed when a peer is about to take updates. The load keeps trying a port that is not open yet.
READY = '{"event":"ready"}'

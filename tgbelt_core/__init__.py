"""What the ingest, the worker and the dispatcher share. Internal: bots import `worker_kit`."""

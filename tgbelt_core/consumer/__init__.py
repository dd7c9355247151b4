"""Share partitions among processes, and give each lane its turns. Workers and dispatchers both do."""

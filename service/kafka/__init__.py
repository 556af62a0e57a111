"""The Kafka transport: the exactly-once worker, and reading and writing its topics."""

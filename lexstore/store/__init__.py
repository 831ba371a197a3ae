"""The SQLite file: schema, connections, transactions, and bulk reads and writes."""

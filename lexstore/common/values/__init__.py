"""Parsing the values of table cells: text, dates and quantities."""

"""Kinds of value (number, date, text), and translating a condition into SQL that compares only one kind."""

"""Importing this package fills the table of operations. Each library has its files here."""

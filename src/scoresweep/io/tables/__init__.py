"""Lakehouse tables: their libraries say which files and rows make up a version."""

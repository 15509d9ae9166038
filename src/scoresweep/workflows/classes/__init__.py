"""Evaluate a model of many classes."""

"""Seeded runs of a method on a task, and their results."""

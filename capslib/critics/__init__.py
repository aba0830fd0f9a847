"""Adaptive critics: networks, their trainers, and one file for each method."""

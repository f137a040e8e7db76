"""Validation, formatting, threading and progress helpers that contain no statistics."""

"""Verification from ready-made scores."""

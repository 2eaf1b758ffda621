"""Verification over every pair."""

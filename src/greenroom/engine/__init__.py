"""Scenarios, the turn, catching up and receipts."""

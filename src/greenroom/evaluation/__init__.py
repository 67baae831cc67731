"""Comparing scenarios and models on scripted long stories."""

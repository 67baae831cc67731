"""Serving front ends that send a whole history each time, and no ids."""

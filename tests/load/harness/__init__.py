"""Starts Tassel or one of its peers on loopback with empty storage, and measures it."""

"""Populations and connections as plain data, and damage to them."""

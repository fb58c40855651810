"""Sibling/descendant cascade-correlation: the network, two trainers and the estimators."""

"""Circuits and cascade networks in other tools' formats. Each target is an optional extra."""

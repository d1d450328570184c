"""Selections in our own vector code.

`records` puts a key and its index into one or two words, `sources` brings them into DST, `runs`
sorts and merges them there, and `results` takes them out again. The strategies put these together.
"""

"""Objects that C refers to as Python does, because they grow, or have several names.

A list, dict or array starts as a few plain variables. When code needs more of it, the place or the
expression that it comes from is marked, and the next pass has it on the env's heap.
"""

"""Gymnasium's vector env classes, with one import changed."""

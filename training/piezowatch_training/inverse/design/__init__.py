"""Choosing a layout before any patch is glued: what it can tell, and what a shot costs."""

"""The embedded store: one SQLite file, which the daemon and the commands share.

Whoever writes does so in one `database.transaction`. The daemon looks for other processes' commits at the start of
each of its own, at least once a second, so a command needs no signal and works alike while the daemon is stopped.
"""

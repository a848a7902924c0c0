"""Real servers and the installed daemon, each on free loopback ports, for tests and benchmarks."""

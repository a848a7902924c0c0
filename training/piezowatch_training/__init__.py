"""The lab: sweeps, field conditions, networks, export and evaluation."""

import os

# TensorFlow reads this when it is first imported, and otherwise fills the terminal with notes on the processor.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# One thread for each operation: the networks are small, and a seed then gives the same model on any number of cores.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")

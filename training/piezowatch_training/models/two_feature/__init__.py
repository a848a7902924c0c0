"""The published method, which reads porosity and depth from the peak voltage V and its time T.

Throughout, `damage` has rows of (porosity in %, depth in mm), and `peaks` rows of (V in volts, T in seconds).
"""

"""Circuits and covers in and out: PLA, AIGER, BLIF, Verilog, expressions, code and drawings."""

"""Readers for MATPOWER and pandapower grids. Files are parsed as data, and no code in them is executed."""

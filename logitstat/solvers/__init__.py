"""Optimization: the Newton loop, rank and separation, Firth's method and the elastic net."""

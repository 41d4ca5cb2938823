"""Numba decorators, their compile cache, and SIMD primitives for kernels."""

"""A small compiler from a loop's jaxprs to one kernel, with one item in each SIMD lane or thread.

Read it in this order: `code`, `scalars`, `arrays`, `lowering`, `rules/`, `kernel`, `cpu`, `cuda`.
"""

"""How the values of a `by` column become slices.

A stream cannot know a column's range in advance. So rows are first kept apart by value, numbers being rounded to a grid
and dates to a period once they take too many values, and the slices are put together from those parts at the end.
"""

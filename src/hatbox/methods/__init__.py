"""The classic methods, one to a file.

`inputs` adapts targets and proposals, and `bounding` proves the constants that the methods would otherwise ask for.
`darts` turns proposals and verdicts into repeatable draws, and `chains` judges what `metropolis` yields.
"""

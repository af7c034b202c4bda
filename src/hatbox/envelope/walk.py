"""Cutting the region under the hat into rectangles of equal mass and the pieces that lie over and between them."""

import math
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.outline import height_at, record
from hatbox.jit import lean_kernel

# `count` rectangles, one on top of the other, that start in `cell`. There are several where floats are coarse.
COLUMN = record(left="f8", right="f8", top="f8", count="i8", cell="i8")

# The trapezoid between `floor` and the hat. A word picks the first piece whose `end` it does not exceed.
PIECE = record(end="u8", left="f8", right="f8", floor="f8", cell="i8")


@lean_kernel
def find_columns(cells: Any, reach: Floats, mass: float, max_width: float, doubt: float, columns: Any) -> int:
    """Fit rectangles of the given mass under the squeeze, from left to right, and return the number of columns.

    Each is made to end as early as it can, which leaves most room for the others. None goes beyond `reach` of its cell.
    The rectangle in hand is given up for a taller one that would end sooner, even if it were `doubt` times as wide.
    """
    found = first = 0
    start = height = 0.0  # of the rectangle in hand; a height of 0 means that there is none
    for c in range(len(cells)):
        cell = cells[c]
        low, high, width = cell.squeeze0, cell.squeeze1, cell.right - cell.left
        if c and (cells[c - 1].right != cell.left or cells[c - 1].chart != cell.chart or not low > 0):
            height = 0.0
        # On a rising line, a later start gives an earlier end until height**2 = mass * slope.
        t = cell.left
        if high > low:
            best = t + width * ((math.sqrt(mass / width) * math.sqrt(high - low) - low) / (high - low))
            t = best if t < best < reach[c] else t
        while t < reach[c]:
            here = height_at(cell, low, high, t)
            height = low if height > low else height
            if not height > 0 or (t - start) + doubt * mass / here < mass / height:
                start, height, first = t, here, c
            if not height > 0:
                break

            # Rounding the end up wastes a float's width, so a narrow column is given more than one rectangle.
            floats_needed = abs(start) * 2.0**-46 * height / mass
            target = mass * (1 + 2.0**-32) * (8 if floats_needed > 8 else 1 + np.int64(floats_needed))
            span = target / height
            if high < low:  # solve span * squeeze(start + span) = target
                level = low + (low - high) * ((cell.left - start) / width)
                root = 1 - 4 * ((low - high) / level) * (target / width / level)
                needed = 2 * (target / level) / (1 + math.sqrt(root)) if root >= 0 else math.inf
                span = needed if needed > span else span
            end = start + span
            if end - start < span:
                end = np.nextafter(end, math.inf)
            if not end <= reach[c]:
                height = high if height > high else height
                break

            if end > t and end - start <= max_width:
                there = height_at(cell, low, high, end)
                count = np.int64((there if there < height else height) * (end - start) / mass * (1 - 2.0**-46))
                if count > 0:
                    column = columns[found]
                    column.left, column.right, column.count, column.cell = start, end, count, first
                    column.top = count * mass / (end - start)
                    found += 1
            t, height = end if end > t else t, 0.0
    return found


@lean_kernel
def find_pieces(cells: Any, columns: Any, words_per_mass: float, pieces: Any) -> int:
    """List what the columns leave of the region under the hat, and return the number of pieces.

    A piece gets a whole number of the 2**64 words, so one with less than that share of the pieces' mass is left out.
    """
    found = next_column = 0
    words = np.uint64(0)
    for c in range(len(cells)):
        cell = cells[c]
        left = cell.left
        while left < cell.right:
            right, floor = cell.right, 0.0
            if next_column < len(columns) and columns[next_column].cell <= c:
                column = columns[next_column]
                if column.left > left:
                    right = column.left
                else:
                    floor = column.top
                    if column.right <= right:
                        right = column.right
                        next_column += 1
            hat = 0.5 * height_at(cell, cell.hat0, cell.hat1, left) + 0.5 * height_at(cell, cell.hat0, cell.hat1, right)
            share = (hat - floor) * (right - left) * words_per_mass
            if share >= 1:
                words += np.uint64(share)
                piece = pieces[found]
                piece.end, piece.left, piece.right, piece.floor, piece.cell = words, left, right, floor, c
                found += 1
            left = right
    return found

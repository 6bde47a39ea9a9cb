"""A 5 x 5 font of the capital letters."""

from string import ascii_uppercase

import numpy as np

from shoal._checks import Array

_GLYPHS = """
..#.. ####. .#### ###.. ##### ##### .#### #...# .###. ..### #..#. #.... #...#
.#.#. #...# #.... #..#. #.... #.... #.... #...# ..#.. ...#. #.#.. #.... ##.##
#...# ####. #.... #...# ####. ###.. #..## ##### ..#.. ...#. ##... #.... #.#.#
##### #...# #.... #..#. #.... #.... #...# #...# ..#.. #..#. #.#.. #.... #...#
#...# ####. .#### ###.. ##### #.... .###. #...# .###. .##.. #..#. ##### #...#

#...# .###. ####. .###. ####. .#### ##### #...# #...# #...# #...# #...# #####
##..# #...# #...# #...# #...# #.... ..#.. #...# #...# #...# .#.#. .#.#. ...#.
#.#.# #...# ####. #.#.# ####. .###. ..#.. #...# .#.#. #.#.# ..#.. ..#.. ..#..
#..## #...# #.... #..#. #..#. ....# ..#.. #...# .#.#. #.#.# .#.#. ..#.. .#...
#...# .###. #.... .##.# #...# ####. ..#.. .###. ..#.. .#.#. #...# ..#.. #####
"""


def letters() -> tuple[Array, Array]:
    """The capital letters, as pictures of 5 x 5 pixels.

    Returns
    -------
    X : ndarray of shape (26, 25)
        Each letter's pixels, row by row, with 1 for ink and 0 for none.
    y : ndarray of shape (26,)
        The letters "A" to "Z".
    """
    ink = np.array([mark == "#" for mark in "".join(_GLYPHS.split())], int)
    return ink.reshape(2, 5, 13, 5).swapaxes(1, 2).reshape(26, 25), np.array([*ascii_uppercase])

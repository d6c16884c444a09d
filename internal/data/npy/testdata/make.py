"""Has NumPy write the files in this folder, from here: python3 make.py"""

import numpy as np
from numpy.lib import format

signed = np.array([[1, -2, 3], [-4, 0, 100]])

for kind in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]:
    values = abs(signed) if kind[0] == "u" else signed
    np.save(f"little-{kind}", values.astype("<" + kind))
for kind in ["f2", "f4", "f8", "i2", "i4", "i8"]:
    np.save(f"big-{kind}", signed.astype(">" + kind))
np.save("fortran", np.asfortranarray(signed.astype("f4")))
for major in [2, 3]:
    with open(f"version-{major}.npy", "wb") as file:
        format.write_array(file, signed.astype("f4"), version=(major, 0))

np.save("row", np.array([0.5, -0.25, 2**-24, 65504, np.inf], "f2"))
np.save("truth", signed > 0)

np.save("objects", np.array([[1], [1, 2]], object), allow_pickle=True)
np.save("fields", np.zeros(2, [("x", "f4"), ("y", "f4")]))
np.save("complex", signed.astype("c8"))
np.save("text", np.array([["a", "b"]]))
np.save("cube", np.zeros((2, 1, 3), "f4"))
np.save("scalar", np.float32(1))
np.save("empty", np.zeros((0, 3), "f4"))

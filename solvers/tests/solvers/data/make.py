"""Writes the HDF5 files that the tests read, with the HDF Group's own library. Run it in this folder."""

import h5py
import numpy as np

values = np.arange(1.0, 61.0).reshape(3, 4, 5)

for name, version in [("earliest.h5", "earliest"), ("v114.h5", "v114")]:
    with h5py.File(name, "w", libver=(version, "v114")) as file:
        file["plain"] = values
        file["medium/big_endian"] = values.astype(">f4")
        file["integers"] = values.astype("i2")
        file.create_dataset("gzip", data=values, chunks=(2, 3, 4), compression="gzip", shuffle=True)
        file.create_dataset("lzf", data=values, chunks=(3, 2, 5), compression="lzf", fletcher32=True)
        file["mask"] = values > 58
        file["complex"] = values[0, 0] * 1j

# MATLAB's v7.3 layout: a header before the file proper, and each array with its axes reversed.
with h5py.File("matlab.mat", "w", userblock_size=512) as file:
    dataset = file.create_dataset("values", data=values.T, compression="gzip")
    dataset.attrs["MATLAB_class"] = np.bytes_("double")
with open("matlab.mat", "r+b") as raw:
    raw.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\x00\x02IM")

with h5py.File("half.h5", "w") as file:
    file["values"] = values.astype(">f2")

# latest.h5 holds a compressed dataset as HDF5 2.0 writes it with libver="latest", and is not made here.

# k-Wave's own layout: the axes reversed, and two attributes on each dataset.
with h5py.File("kwave.h5", "w") as file:
    dataset = file.create_dataset("values", data=values.T.astype("f4"))
    dataset.attrs["domain_type"] = np.bytes_("real")
    dataset.attrs["data_type"] = np.bytes_("float")

"""Simulate dichromatic colour vision."""

import numpy as np

# Machado, Oliveira and Fernandes (2009), at full severity. They act on linear RGB.
VISION_MATRICES = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
_RGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)


def parse_hex_colour(colour):
    return list(bytes.fromhex(colour[1:]))


def to_cielab(colours, vision="typical"):
    """Convert 8-bit sRGB `colours` to CIELAB under `vision`. A distance of 2 is just noticeable."""
    srgb = np.divide(colours, 255)
    linear = np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    xyz = (
        np.clip(linear @ np.transpose(VISION_MATRICES[vision]), 0, 1)
        @ _RGB_TO_XYZ.T
        / _RGB_TO_XYZ.sum(axis=1)
    )
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)

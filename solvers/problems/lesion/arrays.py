"""Writes the arrays of acoustic.toml and bioheat.toml into this folder: an arc in water, focused into liver."""

from pathlib import Path

import numpy as np

SHAPE, SPACING, DT, STEPS = (240, 192), 2e-4, 4e-8, 1500
FREQUENCY, AMPLITUDE = 1e6, 6e5
# In metres: where the arc is focused, its radius and its half width, and where the liver begins.
FOCUS, RADIUS, HALF_WIDTH, SKIN = 0.03, 0.025, 0.014, 0.014
# In water and in liver: round values of the usual size.
PROPERTIES = {
    "sound_speed": (1500, 1580),
    "density": (1000, 1060),
    "alpha_coeff": (0.002, 0.5),
    "specific_heat": (4200, 3600),
    "conductivity": (0.6, 0.52),
    "perfusion": (0, 0.01),
}

x, y = np.indices(SHAPE) * SPACING
y -= SHAPE[1] // 2 * SPACING
arrays = {name: np.where(x < SKIN, *values) for name, values in PROPERTIES.items()}
arrays["arc"] = (abs(np.hypot(x - FOCUS, y) - RADIUS) < SPACING / 2) & (abs(y) < HALF_WIDTH) & (x < FOCUS)
arrays["focus"] = np.hypot(x - FOCUS, y) < SPACING / 2
# The signal rises over three periods, since an abrupt start rings.
periods = FREQUENCY * DT * np.arange(STEPS)
arrays["signal"] = AMPLITUDE * np.minimum(periods / 3, 1) * np.sin(2 * np.pi * periods)
for name, array in arrays.items():
    np.save(Path(__file__).with_name(f"{name}.npy"), array)

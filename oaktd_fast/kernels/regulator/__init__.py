"""The kernels of Regulator. Measurements are counted in spans here, and actuators run from 0 to 1."""

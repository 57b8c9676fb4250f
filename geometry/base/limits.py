"""Documented input limits. Input beyond one is rejected early, by an error that names it."""

MAX_POINTS = 2_000  # points or pieces in a shape
MAX_N = 1_000_000
MAX_TRIALS, MAX_DRAWN_TRIALS = 1_000_000_000, 10_000_000  # in a condition, by the kind of model
MIN_EXPOSURE, MAX_EXPOSURE = 1e-12, 100_000_000_000
MAX_COUNT = 1e10  # a Poisson rate times its exposure
MAX_LATTICE = 1_000_000  # data sets that NML sums over
MAX_MODELS = 6
MAX_CONDITIONS = 32
MAX_EXTENT = 1e7  # of view and shapes together, in standard errors (σ/√n)
MAX_SCENE_BYTES = 1_000_000
MAX_FILE_BYTES = 50_000_000
MAX_ROWS = 1_000_000
MAX_GROUPS = 200  # in a scene
MAX_SHARED_ROWS = 500  # in a scene
MAX_GRID = 4_096  # pixels per side
MAX_SERVED_GRID = 512

# Curvature takes the cube of a length, and that must neither overflow nor underflow.
MAX_MAGNITUDE = 1e40
MIN_MAGNITUDE = 1e-40
MIN_DF = 4  # of estimated noise; fewer too often favour a wrong model by over 100 to 1

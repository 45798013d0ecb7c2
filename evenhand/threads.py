"""How many threads the numerical libraries may start. They read this when they are first imported."""

# Evenhand's products are small, so more threads only spin. One also keeps the order of floating-point sums,
# and so the model, the same on any number of cores.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

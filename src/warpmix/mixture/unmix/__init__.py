"""Linear unmixing: the pure spectra of a cube, and how much of each every pixel holds."""

"""A booted Debian with the package installed, on the made-up GPUs."""

"""Linux's own i915 and xe in QEMU, on made-up GPUs; see README.md."""

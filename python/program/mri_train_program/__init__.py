"""The mri-train program, built against one release of PyTorch's wheel."""

EXTRA_DIST += tests/gpu_code/packages.txt

## What the GPU shape's kernels become on real GPUs, as far as that shows without one. packages.txt
## lists the Debian packages that this needs.
gpu_code_scripts = tests/gpu_code/check_coalescing.py tests/gpu_code/check_registers.py \
	tests/gpu_code/compilers.py tests/gpu_code/observation.py
EXTRA_DIST += $(gpu_code_scripts) tests/gpu_code/faulty.cl tests/gpu_code/observer.cc \
	tests/gpu_code/packages.txt
CLEANFILES += tests/gpu_code/observer.so

check_PROGRAMS += tests/gpu_code/catalogue
tests_gpu_code_catalogue_SOURCES = tests/gpu_code/catalogue.c
tests_gpu_code_catalogue_LDADD = libdim0.la
gpu_code_catalogues = tests/gpu_code/catalogue$(EXEEXT)

if HAVE_NN
check_PROGRAMS += tests/gpu_code/networks
gpu_code_catalogues += tests/gpu_code/networks$(EXEEXT)
tests_gpu_code_networks_SOURCES = tests/gpu_code/networks.c tests/nn/tile_layers.h
tests_gpu_code_networks_LDADD = libdim0-nn.la libdim0-blas.la libdim0.la
endif

## One of Oclgrind's headers includes one of LLVM's, and its library has no type information.
OCLGRIND_LLVM_CONFIG = llvm-config-14
tests/gpu_code/observer.so: $(srcdir)/tests/gpu_code/observer.cc
	$(AM_V_CXX)$(MKDIR_P) tests/gpu_code && $(CXX) -std=c++17 -O1 -Wall -Wextra -shared -fPIC \
	    -fno-rtti -isystem "$$($(OCLGRIND_LLVM_CONFIG) --includedir)" $(OPENCL_CFLAGS) \
	    -o $@ $(srcdir)/tests/gpu_code/observer.cc -loclgrind

gpu_code_tools = $(gpu_code_catalogues) tests/gpu_code/observer.so tests/layer/strict_gpu.la
run_gpu_code_script = $(AM_TESTS_ENVIRONMENT) python3 -B $(srcdir)/tests/gpu_code

.PHONY: check-gpu-code check-gpu-registers check-gpu-coalescing
check-gpu-code: check-gpu-registers check-gpu-coalescing

check-gpu-registers: $(gpu_code_tools)
	$(run_gpu_code_script)/check_registers.py $(gpu_code_catalogues)

check-gpu-coalescing: $(gpu_code_tools)
	$(run_gpu_code_script)/check_coalescing.py $(WIDTHS)

.PHONY: check-long-seams
if HAVE_CHECK
check_PROGRAMS += tests/gpu_code/seams
tests_gpu_code_seams_SOURCES = tests/gpu_code/seams.c
tests_gpu_code_seams_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_gpu_code_seams_CFLAGS = $(HARNESS_CFLAGS)
tests_gpu_code_seams_LDADD = $(HARNESS_LIBS)

check-long-seams: tests/gpu_code/seams$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) tests/gpu_code/seams$(EXEEXT)
else
check-long-seams:
	@echo "skipped: configure did not find Check"
endif

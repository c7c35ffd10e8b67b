mpi_tests = \
	tests/mpi/test_train.py \
	tests/mpi/test_compute.py \
	tests/mpi/test_anneal.py \
	tests/mpi/test_library.py
slurm_tests = tests/mpi/slurm.py tests/mpi/slurm_dask.py
EXTRA_DIST += $(mpi_tests) tests/mpi/local_slurm.py tests/mpi/ranks.py $(slurm_tests)

if HAVE_MPI
check_PROGRAMS += tests/mpi/library
tests_mpi_library_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_mpi_library_LDADD = libdim0-mpi.la libdim0.la $(MPI_LIBS)
endif

.PHONY: check-mpi check-slurm

## The programs under Open MPI's launcher. "make check" has ranks as threads of one process.
check-mpi:
	MPIEXEC='$(MPIEXEC)' $(MAKE) $(AM_MAKEFLAGS) check TESTS='$(mpi_tests)'

## Needs root, and takes some minutes.
check-slurm:
	MPIEXEC='$(MPIEXEC)' TORCH_PYTHON='$(TORCH_PYTHON)' CHECK_THOROUGHLY=1 \
	    $(MAKE) $(AM_MAKEFLAGS) check TESTS='$(slurm_tests)'

noinst_PROGRAMS += bench/bench bench/patterns
bench_common_sources = bench/measure.c bench/measure.h bench/require.c bench/require.h
bench_bench_SOURCES = \
	$(bench_common_sources) \
	bench/anneal.c \
	bench/bench.c \
	bench/sums.c \
	bench/tasks.c \
	bench/workloads.h
bench_bench_CPPFLAGS = $(AM_CPPFLAGS) $(WITH_MPI_CPPFLAGS)
bench_bench_LDADD = examples/libannealer.la $(WITH_MPI_LIBS) libdim0.la
if HAVE_BLAS
bench_bench_SOURCES += bench/sgemm.c
bench_bench_CPPFLAGS += -DBENCH_HAS_BLAS
bench_bench_LDADD += libdim0-blas.la
endif
if HAVE_NN
bench_bench_SOURCES += bench/ensembles.c bench/ragged.c bench/samples.c bench/training.c
bench_bench_SOURCES += bench/oddnet.c bench/oddnet.h
bench_bench_CPPFLAGS += -DBENCH_HAS_NN
bench_bench_LDADD += examples/libpairs.la examples/libragged.la
bench_bench_LDADD += examples/libnetworks.la examples/libsampler.la libdim0-nn.la libdim0-io.la -lm
endif
bench_patterns_SOURCES = \
	$(bench_common_sources) \
	bench/pattern_kinds.c \
	bench/pattern_kinds.h \
	bench/patterns.c
bench_patterns_LDADD = libdim0.la

further_tests += bench/smoke.py
EXTRA_DIST += \
	bench/compare \
	bench/comparison/__init__.py \
	bench/comparison/blas.py \
	bench/comparison/chart.py \
	bench/comparison/core.py \
	bench/comparison/files.py \
	bench/comparison/machine.py \
	bench/comparison/networks.py \
	bench/comparison/npy.py \
	bench/comparison/package.py \
	bench/comparison/ranks.py \
	bench/comparison/report.py \
	bench/comparison/running.py \
	bench/comparison/scaling.py \
	bench/comparison/session.py \
	bench/from_python.py \
	bench/peers/native.c \
	bench/peers/networks.py \
	bench/peers/numpy_blas.py \
	bench/peers/patterns.py \
	bench/peers/stores.py \
	bench/peers/timing.py \
	bench/peers/workloads.py \
	bench/peers/writing.py \
	bench/smoke.py

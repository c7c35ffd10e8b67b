noinst_PROGRAMS += bench/bench
bench_bench_SOURCES = \
	bench/anneal.c \
	bench/bench.c \
	bench/measure.c \
	bench/measure.h \
	bench/sums.c \
	bench/workloads.h
bench_bench_LDADD = examples/libannealer.la libdim0.la

TESTS += bench/smoke.py
EXTRA_DIST += \
	bench/compare \
	bench/peers/native.c \
	bench/peers/stores.py \
	bench/peers/workloads.py \
	bench/smoke.py

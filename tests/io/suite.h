/* What the C tests of libdim0-io share. The formats themselves are tested from Python. */
#ifndef TESTS_IO_SUITE_H
#define TESTS_IO_SUITE_H

#include "harness.h"

#include <dim0/extend.h>
#include <dim0/io.h>

/* Its tests run in an empty folder of their own. */
TCase *add_io_case(Suite *suite, const char *name);

void add_loading_tests(Suite *suite);
void add_rank_tests(Suite *suite);
void add_writer_tests(Suite *suite);

enum { ROWS = 3001, COLUMNS = 500, COUNT = ROWS * COLUMNS };

/* ROWS x COLUMNS values that count up from `first`. The caller frees them. */
int32_t *counting(int32_t first);

/* Writes counting(0) in the format that the path names. */
void save_counting(d0_runtime *runtime, const char *path);

void assert_file_holds(const char *path, const int32_t *expected);

/* Three devices, with less room than such an array needs. */
d0_runtime *open_cramped(void);

int files_in_folder(void);
void return_to_folder(void);

/* A d0_progress_fn that adds to an int64_t, and one that fails with "stop here". */
d0_status count_rows(void *context, int64_t rows);
d0_status stop_here(void *context, int64_t rows);

#endif

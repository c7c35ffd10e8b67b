/* What can be told from the words of OpenCL C, without parsing it. */
#ifndef D0I_KERNEL_WORDS_H
#define D0I_KERNEL_WORDS_H

#include "base/error.h"

enum { LONGEST_NAME = 63 };

#define RESULT_NAME "d0_result"

/* What code mentions. What it does not is left out of its program, which lets loops be joined. */
typedef struct mentions {
    bool axes;  /* d0_index or d0_extent */
    bool row;   /* the row, the position in it, or random numbers */
    bool draws; /* random numbers */
    bool dims;
    bool row_count;       /* d0_rows */
    bool divides;         /* or takes a square root */
    bool is_vendor_bound; /* it may give other bits under another driver */
    bool loops;           /* of its own, or a file that may have some */
    bool addresses;       /* arrays or pointers, or something that may hide them */
    char float64[80];     /* why this is float64 work, or "" */
} mentions;

/* Adds to `found`. `code` may be NULL. */
void d0i_scan_code(mentions *found, const char *code);

/* Refuses what is no identifier, and with `for_code` what a kernel could not declare. */
d0_status d0i_check_name(const char *name, bool for_code);

#endif

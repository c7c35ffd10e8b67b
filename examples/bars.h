/* A chart of grouped bars, as SVG. */
#ifndef EXAMPLES_BARS_H
#define EXAMPLES_BARS_H

#include <stdio.h>

enum { MOST_SERIES = 3 };

/* Its texts have none of the characters that XML reserves. */
typedef struct bar_chart {
    const char *title, *across, *up; /* the last two name the axes */
    int series_count, group_count;
    const char *const *series;
    const int *groups;
    const double *values; /* [series][group], above 0 */
} bar_chart;

void bars_draw(FILE *file, const bar_chart *chart);

#endif

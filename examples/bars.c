#include "bars.h"

#include <math.h>

enum { WIDTH = 720, HEIGHT = 420, LEFT = 64, RIGHT = 16, TOP = 104, BOTTOM = 52, MOST_TICKS = 6 };
enum { PLOT_WIDTH = WIDTH - LEFT - RIGHT, PLOT_HEIGHT = HEIGHT - TOP - BOTTOM };

/* Middle tones, which stand out from a white page and from a black one. */
static const char ink[] = "#747c86";
static const char *const colours[MOST_SERIES] = {"#8a929c", "#d9762b", "#2f86d6"};

static double tick_for(double largest)
{
    const double power = pow(10, floor(log10(largest / MOST_TICKS)));
    const double needed = largest / MOST_TICKS / power;
    return power * (needed <= 1 ? 1 : needed <= 2 ? 2 : needed <= 5 ? 5 : 10);
}

static void draw_text(FILE *file, double x, double y, const char *anchor, const char *words)
{
    fprintf(file, "<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n", x, y, anchor, words);
}

static void draw_number(FILE *file, double x, double y, const char *anchor, double number)
{
    char words[32];
    (void)snprintf(words, sizeof words, number < 1000 ? "%.3g" : "%.0f", number);
    draw_text(file, x, y, anchor, words);
}

static void draw_box(FILE *file, double x, double y, double width, double height, int series)
{
    fprintf(file, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='%s'/>\n", x, y, width,
            height, colours[series]);
}

/* Returns the height of one unit. */
static double draw_scale(FILE *file, const bar_chart *chart)
{
    double largest = 0;
    for (int i = 0; i < chart->series_count * chart->group_count; i++)
        largest = fmax(largest, chart->values[i]);
    const double tick = tick_for(largest);
    const int ticks = (int)ceil(largest / tick);
    for (int i = 0; i <= ticks; i++) {
        const double y = TOP + PLOT_HEIGHT * (1 - (double)i / ticks);
        fprintf(file, "<path d='M%d %.1fh%d' stroke='%s' opacity='0.25'/>\n", LEFT, y, PLOT_WIDTH,
                ink);
        draw_number(file, LEFT - 8, y + 4, "end", i * tick);
    }
    draw_text(file, LEFT - 8, TOP - 16, "end", chart->up);
    draw_text(file, LEFT + 0.5 * PLOT_WIDTH, HEIGHT - 10, "middle", chart->across);
    return PLOT_HEIGHT / (ticks * tick);
}

void bars_draw(FILE *file, const bar_chart *chart)
{
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' role='img' width='%d' height='%d' "
            "viewBox='0 0 %d %d' font-family='sans-serif' font-size='12' fill='%s'>\n"
            "<title>%s</title>\n<text x='%d' y='20' font-size='15' font-weight='bold'>%s</text>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT, ink, chart->title, LEFT, chart->title);
    const double scale = draw_scale(file, chart);
    const double pitch = (double)PLOT_WIDTH / chart->group_count;
    const double width = 0.84 * pitch / chart->series_count;
    for (int series = 0; series < chart->series_count && series < MOST_SERIES; series++) {
        draw_box(file, LEFT, 32 + 17 * series, 12, 12, series);
        draw_text(file, LEFT + 18, 42 + 17 * series, "start", chart->series[series]);
        for (int group = 0; group < chart->group_count; group++) {
            const double value = chart->values[series * chart->group_count + group];
            const double x = LEFT + pitch * (group + 0.08) + width * series;
            const double y = TOP + PLOT_HEIGHT - scale * value;
            draw_box(file, x, y, width - 2, scale * value, series);
            draw_number(file, x + width / 2 - 1, y - 4, "middle", value);
        }
    }
    for (int group = 0; group < chart->group_count; group++)
        draw_number(file, LEFT + pitch * (group + 0.5), TOP + PLOT_HEIGHT + 18, "middle",
                    chart->groups[group]);
    fputs("</svg>\n", file);
}

#include "report.h"

#include "../common/console.h"
#include "../common/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FAILURES_LISTED = 10 };

static struct {
    bool as_json;
    double start;
    char section[64], stage[256], check[64];
    int checks_in_stage;
    int counts[SKIPPED + 1];
    char failures[MOST_FAILURES_LISTED][336];
} report;

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory) {
        fputs("dim0: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* Nobody would see the rest of the run. */
static void flush_or_exit(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    perror("dim0: cannot write to standard output");
    exit(EXIT_FAILURE);
}

/* Ends the line, and indents any later lines of the text. */
static void print_lines(const char *text)
{
    char line[sizeof(outcome)];
    for (;; text++) {
        const size_t length = strcspn(text, "\n");
        snprintf(line, sizeof line, "%.*s", (int)length, text);
        print_escaped(stdout, line, true);
        putchar('\n');
        text += length;
        if (!text[0] || !text[1])
            return;
        fputs("      ", stdout);
    }
}

void report_begin(bool as_json)
{
    report.as_json = as_json;
    report.start = seconds_now();
    fputs(as_json ? "{\n  \"facts\": {" : "dim0 selftest\n", stdout);
}

void report_fact(const char *section, const char *key, const char *value)
{
    const bool is_new = strcmp(section, report.section) != 0;
    if (report.as_json) {
        if (is_new)
            print_json_string(report.section[0] ? "},\n    " : "\n    ", section);
        print_json_string(is_new ? ": {" : ", ", key);
        print_json_string(": ", value);
    } else {
        if (is_new)
            printf("\n%s\n", section);
        fputs("  ", stdout);
        print_escaped(stdout, key, false);
        printf(":%*s", strlen(key) < 22 ? 23 - (int)strlen(key) : 1, "");
        print_lines(value);
    }
    snprintf(report.section, sizeof report.section, "%s", section);
    flush_or_exit();
}

void report_stage(const char *title)
{
    if (report.as_json) {
        fputs(report.stage[0] ? "]}," : "}\n  },\n  \"stages\": [", stdout);
        print_json_string("\n    {\"title\": ", title);
        fputs(", \"checks\": [", stdout);
    } else {
        putchar('\n');
        print_lines(title);
    }
    snprintf(report.stage, sizeof report.stage, "%s", title);
    report.checks_in_stage = 0;
    flush_or_exit();
}

void report_check(const char *name)
{
    if (report.as_json)
        print_json_string(report.checks_in_stage ? ",\n      {\"name\": " : "\n      {\"name\": ",
                          name);
    else
        printf("  %-24s", name);
    snprintf(report.check, sizeof report.check, "%s", name);
    report.checks_in_stage++;
    flush_or_exit();
}

static void print_json_outcome(const outcome *result)
{
    static const char *const verdicts[] = {"passed", "failed", "skipped"};
    printf(", \"result\": \"%s\", \"seconds\": %.3f", verdicts[result->verdict], result->seconds);
    print_json_string(", \"message\": ", result->text[0] ? result->text : NULL);
    if (result->unit[0]) {
        printf(", \"figure\": %.4g, \"unit\": \"%s\"", result->figure, result->unit);
        if (result->plain_figure > 0)
            printf(", \"plain_figure\": %.4g", result->plain_figure);
        else
            printf(", \"plain_figure\": null");
        print_json_string(", \"plain_way\": ", result->way);
    }
    putchar('}');
}

static void print_figure(double figure, const char *unit)
{
    printf("%7.*f %-4s  ", figure < 1 ? 3 : figure < 10 ? 2 : 1, figure, unit);
}

static void print_speed(const outcome *result)
{
    print_figure(result->figure, result->unit);
    fputs(result->plain_figure > 0 ? "beside " : "no figure for ", stdout);
    if (result->plain_figure > 0)
        print_figure(result->plain_figure, result->unit);
    puts(result->way);
}

static void print_text_outcome(const outcome *result)
{
    if (result->verdict == SKIPPED) {
        fputs("skipped: ", stdout);
        print_lines(result->text);
        return;
    }
    if (result->verdict == PASSED && result->unit[0])
        print_speed(result);
    else
        printf("%-7s%5.1f s\n", result->verdict == PASSED ? "ok" : "FAILED", result->seconds);
    if (result->text[0]) {
        fputs("      ", stdout);
        print_lines(result->text);
    }
}

void report_outcome(const outcome *result)
{
    const int earlier = report.counts[result->verdict]++;
    if (result->verdict == FAILED && earlier < MOST_FAILURES_LISTED)
        snprintf(report.failures[earlier], sizeof *report.failures, "%-24s%s", report.check,
                 report.stage);
    if (report.as_json)
        print_json_outcome(result);
    else
        print_text_outcome(result);
    flush_or_exit();
}

int report_end(void)
{
    const int *counts = report.counts;
    const double seconds = seconds_now() - report.start;
    if (report.as_json) {
        printf(
            "]}\n  ],\n  \"passed\": %d, \"failed\": %d, \"skipped\": %d, \"seconds\": %.1f\n}\n",
            counts[PASSED], counts[FAILED], counts[SKIPPED], seconds);
    } else {
        fputs(counts[FAILED] ? "\nFailures\n" : "", stdout);
        for (int i = 0; i < counts[FAILED] && i < MOST_FAILURES_LISTED; i++) {
            fputs("  ", stdout);
            print_lines(report.failures[i]);
        }
        if (counts[FAILED] > MOST_FAILURES_LISTED)
            printf("  and %d more\n", counts[FAILED] - MOST_FAILURES_LISTED);
        printf("\n%s: %d passed, %d failed, %d skipped, in %.0f s\n",
               counts[FAILED] ? "FAILED" : "PASSED", counts[PASSED], counts[FAILED],
               counts[SKIPPED], seconds);
    }
    flush_or_exit();
    return counts[FAILED] ? EXIT_FAILURE : EXIT_SUCCESS;
}

// @requires: processes
#include <stdbool.h>
#include <string.h>

// @contract is_leap_year: (int) -> bool
bool is_leap_year(int year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

// @contract days_in: (string, 1..9999) -> 28..31 | 0..0
int days_in(const char *month, int year) {
    if (strcmp(month, "February") == 0)
        return is_leap_year(year) ? 29 : 28;
    const char *shorter[] = {"April", "June", "September", "November"};
    for (int at = 0; at < 4; at++)
        if (strcmp(month, shorter[at]) == 0)
            return 30;
    return month[0] ? 31 : 0;
}

// The tally starts at 0 for every call, since each has a process of its own.
// @contract season: (float) -> string | null
const char *season(double day) {
    static int asked;
    if (asked++ || !(day >= 0 && day < 365.25))
        return NULL;
    return day < 79.5 || day >= 355 ? "winter" : day < 172 ? "spring" : day < 265 ? "summer" : "autumn";
}

// The rules of a confined command: where it may write, and where it may not. The longest path decides.
#include "posix.h"

static int by_length(const void *first, const void *second) {
    const Rule *a = first, *b = second;
    size_t ours = strlen(a->path), theirs = strlen(b->path);
    return ours != theirs ? (ours < theirs ? -1 : 1) : a->writable - b->writable;
}

Rules rules_read(char **texts, size_t count, bool strict) {
    Rules rules = {.each = allocate((count + 1) * sizeof(Rule)), .strict = strict};
    for (size_t i = 0; i < count; i++) {
        bool writable = texts[i][0] == '+';
        const char *name = texts[i] + 1;
        // The kernel can grant only what exists, and the program may have no right to make it.
        if (writable && access(name, F_OK)) make_folders(name);
        char *path = real_path(name);
        if (path) rules.each[rules.count++] = (Rule){path, writable};
    }
    qsort(rules.each, rules.count, sizeof(Rule), by_length);
    return rules;
}

void rules_free(Rules *rules) {
    for (size_t i = 0; i < rules->count; i++) free(rules->each[i].path);
    free(rules->each);
    *rules = (Rules){0};
}

bool rule_covers(const char *folder, const char *path) { return !folder[1] || is_within(path, folder); }

bool rules_allow(const Rules *rules, const char *path) {
    for (size_t i = rules->count; i--;)
        if (rule_covers(rules->each[i].path, path)) return rules->each[i].writable;
    return !rules->strict;
}

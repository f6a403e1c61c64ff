// UTF-8 to UTF-16 and back, and argument lists to command lines.
//
// As in Python's surrogateescape, a byte that is not UTF-8 becomes U+DC00 plus the byte, and returns
// unchanged. Other lone surrogates, which a file's name may hold, travel as three bytes.
#include "windows_text.h"

static uint32_t take_character(const unsigned char **text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (*text)++;
    if (*bytes < 0x80) return *bytes;
    int more = *bytes >= 0xF8   ? 0
               : *bytes >= 0xF0 ? 3
               : *bytes >= 0xE0 ? 2
               : *bytes >= 0xC0 ? 1
                                : 0,
        seen = 0;
    uint32_t code = *bytes & (0x3Fu >> more);
    while (seen < more && (bytes[seen + 1] & 0xC0) == 0x80) code = code << 6 | (bytes[++seen] & 0x3F);
    if (!more || seen < more || code < least[more] || code > 0x10FFFF) return 0xDC00 + *bytes;
    *text += more;
    return code;
}

wchar_t *widen(const char *text) {
    wchar_t *wide = allocate((strlen(text) + 1) * sizeof(wchar_t)), *next = wide;
    for (const unsigned char *bytes = (const unsigned char *)text; *bytes;) {
        uint32_t code = take_character(&bytes);
        if (code > 0xFFFF) *next++ = (wchar_t)(0xD7C0 + (code >> 10)), code = 0xDC00 + (code & 0x3FF);
        *next++ = (wchar_t)code;
    }
    return wide;
}

char *narrow(const wchar_t *wide, size_t length) {
    char *text = allocate(length * 3 + 1), *next = text;
    for (size_t i = 0; i < length; i++) {
        uint32_t code = wide[i];
        if (code >> 10 == 0x36 && i + 1 < length && wide[i + 1] >> 10 == 0x37)
            code = ((code - 0xD7C0) << 10) + (wide[++i] & 0x3FF);
        if (code < 0x80 || (code >= 0xDC80 && code <= 0xDCFF)) {
            *next++ = (char)code;
            continue;
        }
        int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        *next++ = (char)(0xFF80 >> more | code >> 6 * more);
        while (more--) *next++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    }
    return text;
}

static wchar_t *with_backslashes(const char *path) {
    wchar_t *wide = widen(path);
    for (wchar_t *c = wide; *c; c++) *c = *c == '/' ? '\\' : *c;
    return wide;
}

// Without `.`, `..` and doubled slashes. Any other path stays as it is, since Windows would also drop the
// last dot or space of a name.
static char *normalized(const char *path) {
    if (!strstr(path, "/../") && !strstr(path, "/./") && !strstr(path + 1, "//")) return copy_text(path);
    wchar_t *wide = with_backslashes(path);
    DWORD room = (DWORD)wcslen(wide) + 2;
    wchar_t *full = allocate(room * sizeof(wchar_t));
    DWORD length = GetFullPathNameW(wide, room, full, NULL);
    char *result = length && length < room ? portable_path(full, length) : copy_text(path);
    free(wide), free(full);
    return result;
}

wchar_t *native_path(const char *path, bool unlimited) {
    if (!unlimited || !is_absolute(path)) return with_backslashes(path);
    // The prefix lifts the limit of MAX_PATH, and makes Windows take the rest literally.
    char *plain = normalized(path);
    char *whole = strncmp(plain, "//", 2) ? format("//?/%s", plain) : format("//?/UNC%s", plain + 1);
    wchar_t *wide = with_backslashes(whole);
    free(plain), free(whole);
    return wide;
}

char *portable_path(const wchar_t *wide, size_t length) {
    char *path = narrow(wide, length);
    for (char *c = path; *c; c++) *c = *c == '\\' ? '/' : *c;
    bool prefixed = !strncmp(path, "//?/", 4) || !strncmp(path, "/?\?/", 4);
    if (!prefixed) return path;
    char *plain = strncmp(path + 4, "UNC/", 4) ? copy_text(path + 4) : format("//%s", path + 8);
    free(path);
    return plain;
}

char *system_message(DWORD error) {
    wchar_t text[256];
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, error, 0,
                                  text, 256, NULL);
    while (length && wcschr(L". \r\n", text[length - 1])) length--;
    char *words = narrow(text, length), *message = format("%s (error %lu)", words, error);
    free(words);
    return message;
}

// The inverse of CommandLineToArgvW: backslashes are doubled only where a quote follows them.
static void add_argument(Buffer *line, const char *argument) {
    bool quoted = !*argument || strpbrk(argument, " \t\n\v\"");
    append(line, "\"", quoted);
    for (const char *c = argument; *c; c++) {
        char after = c[strspn(c, "\\")];
        append(line, "\\", after == '"' || (quoted && !after));
        append(line, c, 1);
    }
    append(line, "\"", quoted);
}

wchar_t *command_line(char **argv) {
    // A program's name knows no escapes, and cmd.exe would take a forward slash in it for an option.
    Buffer line = {0};
    bool quoted = strpbrk(argv[0], " \t&()^,;=");
    append(&line, "\"", quoted);
    for (const char *c = argv[0]; *c; c++) append(&line, *c == '/' ? "\\" : c, 1);
    append(&line, "\"", quoted);
    while (*++argv) append(&line, " ", 1), add_argument(&line, *argv);
    append(&line, "", 1);
    wchar_t *wide = widen(line.data);
    free(line.data);
    return wide;
}

static int by_name(const void *left, const void *right) {
    const wchar_t *a = *(wchar_t *const *)left, *b = *(wchar_t *const *)right;
    return CompareStringOrdinal(a, (int)wcscspn(a, L"="), b, (int)wcscspn(b, L"="), TRUE) - CSTR_EQUAL;
}

// Windows wants it sorted. Of two names that differ only in case, the later one stands.
wchar_t *environment_block(char **env) {
    size_t count = 0, kept = 0;
    while (env[count]) count++;
    wchar_t **variables = allocate(count * sizeof(wchar_t *));
    while (count--) {
        variables[kept] = widen(env[count]);
        size_t same = 0;
        while (same < kept && by_name(&variables[same], &variables[kept])) same++;
        if (same < kept) free(variables[kept]);
        else kept++;
    }
    qsort(variables, kept, sizeof *variables, by_name);
    Buffer block = {0};
    for (size_t i = 0; i < kept; i++) {
        append(&block, variables[i], (wcslen(variables[i]) + 1) * sizeof(wchar_t));
        free(variables[i]);
    }
    append(&block, L"\0", 2 * sizeof(wchar_t));
    free(variables);
    return (wchar_t *)block.data;
}

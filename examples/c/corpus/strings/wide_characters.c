// wchar_t has 16 bits on Windows, where a character past U+FFFF takes two.
#include <stdio.h>
#include <wchar.h>

int main(void) {
    const wchar_t *wide = L"\u00e9\u20ac\U0001F600";
    printf("%zu units:", wcslen(wide));
    for (; *wide; wide++) printf(" %x", (unsigned)*wide);
    printf("\nUTF-8 %zu, UTF-16 %zu, UTF-32 %zu\n", sizeof u8"\U0001F600", sizeof u"\U0001F600",
           sizeof U"\U0001F600");
}

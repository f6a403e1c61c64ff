// What tcc gets right: a small struct as an argument and as a result.
int printf(const char *, ...);

struct pair { int first, second; };

static struct pair swap(struct pair pair) {
    return (struct pair){pair.second, pair.first};
}

int main(void) {
    struct pair swapped = swap((struct pair){1, 2});
    printf("swap %d %d\n", swapped.first, swapped.second);
}

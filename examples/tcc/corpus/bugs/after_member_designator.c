int main(void) {
  static struct { struct { char a, b; } s; int c; } v = {.s.a = 0, 0, 0};
}

int main(void) {
  struct s { short a, b; } v[] = {0, [0] = 0};
}

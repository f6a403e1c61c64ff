int main(void) {
  int n = 1;
  unsigned v[1][n];
  &v[0];
}

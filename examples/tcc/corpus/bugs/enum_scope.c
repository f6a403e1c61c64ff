int printf(const char *, ...);
int main(void) {
  enum { a = 1 };
  if (sizeof(enum { a = 0 })) 0;
  printf("scope %d\n", a);
}

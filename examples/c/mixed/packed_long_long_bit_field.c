int printf(const char *, ...);
struct c { long long a : 1; } __attribute__((packed));
void d(struct c e, struct c f);
#if !CALLER
void d(struct c e, struct c f) {
  printf("argument.packed_bit_fields %lld\n", (long long)f.a);
}
#endif
#if !CALLEE
int main(void) {
  struct c g = {0};
  struct c h = {1};
  d(g, h);
}
#endif

// rpn ARCH SOURCE OUTPUT: compiles reverse Polish arithmetic (numbers, + - * and print) to Linux assembly.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each value takes 16 bytes of the stack, which keeps it aligned for calls.
typedef struct {
    const char *arch, *enter, *load, *push, *pop_right, *pop_left, *operations[3], *print, *leave;
} Backend;

static const char OPERATORS[] = "+-*";
static const Backend BACKENDS[] = {
    {
        .arch = "x86_64",
        .enter = "push %rbp; mov %rsp, %rbp",
        .load = "movabs $%lld, %%rsi\n",
        .push = "push %rsi; push %rsi",
        .pop_right = "pop %rcx; pop %rcx",
        .pop_left = "pop %rsi; pop %rsi",
        .operations = {"add %rcx, %rsi", "sub %rcx, %rsi", "imul %rcx, %rsi"},
        .print = "lea format(%rip), %rdi; xor %eax, %eax; call printf@PLT",
        .leave = "xor %eax, %eax; leave; ret",
    },
    {
        .arch = "aarch64",
        .enter = "stp x29, x30, [sp, -16]!; mov x29, sp",
        .load = "ldr x1, =%lld\n",
        .push = "str x1, [sp, -16]!",
        .pop_right = "ldr x2, [sp], 16",
        .pop_left = "ldr x1, [sp], 16",
        .operations = {"add x1, x1, x2", "sub x1, x1, x2", "mul x1, x1, x2"},
        .print = "adr x0, format; bl printf",
        .leave = "mov w0, 0; mov sp, x29; ldp x29, x30, [sp], 16; ret",
    },
};

static void refuse(const char *problem, const char *subject) {
    fprintf(stderr, "rpn: error: %s: %s\n", problem, subject);
    exit(1);
}

static void compile(const Backend *backend, FILE *source, FILE *output) {
    fprintf(output, ".text\nformat: .asciz \"%%lld\\n\"\n.balign 4\n.globl main\nmain: %s\n", backend->enter);
    int depth = 0;
    for (char word[64], *end; fscanf(source, "%63s", word) == 1;) {
        long long number = strtoll(word, &end, 10);
        const char *operator = word[1] ? NULL : strchr(OPERATORS, word[0]);
        if (!*end) {
            fprintf(output, backend->load, number);
            fprintf(output, "%s\n", backend->push);
            depth++;
        } else if (operator) {
            if (depth-- < 2) refuse("two operands are needed", word);
            fprintf(output, "%s\n%s\n%s\n%s\n", backend->pop_right, backend->pop_left,
                    backend->operations[operator - OPERATORS], backend->push);
        } else if (!strcmp(word, "print")) {
            if (depth-- < 1) refuse("an operand is needed", word);
            fprintf(output, "%s\n%s\n", backend->pop_left, backend->print);
        } else {
            refuse("unknown word", word);
        }
    }
    fprintf(output, "%s\n", backend->leave);
}

int main(int argc, char **argv) {
    if (argc != 4) refuse("usage", "rpn ARCH SOURCE OUTPUT");
    const Backend *backend = NULL;
    for (size_t i = 0; i < sizeof BACKENDS / sizeof *BACKENDS; i++)
        if (!strcmp(BACKENDS[i].arch, argv[1])) backend = &BACKENDS[i];
    if (!backend) refuse("unknown architecture", argv[1]);
    FILE *source = fopen(argv[2], "r"), *output = fopen(argv[3], "w");
    if (!source || !output) refuse("cannot open", argv[source ? 3 : 2]);
    compile(backend, source, output);
    if (fclose(output)) refuse("cannot write", argv[3]);
    return 0;
}

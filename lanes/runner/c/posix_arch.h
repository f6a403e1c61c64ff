// This architecture's name in a triple, and patterns for the file names of its two C libraries' loaders.
#pragma once

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define BY_BYTE_ORDER(little, big) big
#else
#define BY_BYTE_ORDER(little, big) little
#endif

#if defined __x86_64__ && defined __ILP32__
#define ARCH "x86_64"
#define GLIBC_LOADER "/libx32/ld-linux-x32.so.2"
#define MUSL_ARCH "x32"
#elif defined __x86_64__
#define ARCH "x86_64"
#define GLIBC_LOADER "/lib64/ld-linux-x86-64.so.2"
#elif defined __i386__
#define ARCH "x86"
#define GLIBC_LOADER "/lib/ld-linux.so.2"
#define MUSL_ARCH "i386"
#elif defined __aarch64__
#define ARCH BY_BYTE_ORDER("aarch64", "aarch64_be")
#define GLIBC_LOADER "/lib/ld-linux-" ARCH ".so.1"
#elif defined __arm__
#define ARCH BY_BYTE_ORDER("arm", "armeb")
#define GLIBC_LOADER "/lib/ld-linux*.so.3"
#elif defined __riscv && __riscv_xlen == 64
#define ARCH "riscv64"
#define GLIBC_LOADER "/lib/ld-linux-riscv64-*.so.1"
#elif defined __riscv
#define ARCH "riscv32"
#define GLIBC_LOADER "/lib/ld-linux-riscv32-*.so.1"
#elif defined __s390x__
#define ARCH "s390x"
#define GLIBC_LOADER "/lib/ld64.so.1"
#elif defined __powerpc64__
#define ARCH BY_BYTE_ORDER("powerpc64le", "powerpc64")
#define GLIBC_LOADER "/lib64/ld64.so.[12]"
#elif defined __powerpc__
#define ARCH "powerpc"
#define GLIBC_LOADER "/lib/ld.so.1"
#elif defined __mips64
#define ARCH BY_BYTE_ORDER("mips64el", "mips64")
#define GLIBC_LOADER "/lib64/ld*.so.1"
#define MUSL_ARCH "mips"
#elif defined __mips__
#define ARCH BY_BYTE_ORDER("mipsel", "mips")
#define GLIBC_LOADER "/lib/ld.so.1"
#elif defined __loongarch64
#define ARCH "loongarch64"
#define GLIBC_LOADER "/lib64/ld-linux-loongarch-*.so.1"
#elif defined __m68k__
#define ARCH "m68k"
#define GLIBC_LOADER "/lib/ld.so.1"
#elif defined TARGET_ARCH
#define ARCH TARGET_ARCH
#define GLIBC_LOADER "/lib/ld-linux*.so.*"
#else
#error "the runner does not know this architecture"
#endif

#ifndef MUSL_ARCH
#define MUSL_ARCH ARCH
#endif
#define MUSL_LOADER "/lib/ld-musl-" MUSL_ARCH "*.so.1"

// A build by zig gives the triple's own name, which the macros above cannot always tell.
#ifndef TARGET_ARCH
#define TARGET_ARCH ARCH
#endif

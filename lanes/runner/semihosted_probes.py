"""The sources of the probes for the shipped bare-metal targets. They need no C library.

Like picolibc, they have one console for stdout and stderr, and split their command line at its spaces.
"""

import json
from typing import NamedTuple

# The numbers are those of Arm's semihosting specification, which RISC-V shares.
_COMMON = """
const sys_writec = 0x03;
const sys_get_cmdline = 0x15;
const sys_exit_extended = 0x20;
const application_exit = 0x20026;
fn write(bytes: []const u8) void {
    for (bytes) |*byte| _ = call(sys_writec, @intFromPtr(byte));
}
export fn run() noreturn {
    _ = call(sys_exit_extended, @intFromPtr(&[2]usize{ application_exit, probe() }));
    while (true) {}
}
"""
FAILS = "fn probe() usize { return 42; }\n"
# The console has no end of input, so this one reads none.
ECHOES = """fn probe() usize {
    var line: [1024]u8 = undefined;
    var block = [2]usize{ @intFromPtr(&line), line.len };
    if (call(sys_get_cmdline, @intFromPtr(&block)) != 0) return 1;
    for (line[0..block[1]]) |byte| {
        const digits = "0123456789abcdef";
        write(if (byte == ' ') ";" else &[2]u8{ digits[byte >> 4], digits[byte & 15] });
    }
    write(";end\\n");
    return 0;
}
"""
# The stack is in the first 4 kB of RAM, which any Cortex-M board has.
_CORTEX_M = """
comptime {
    asm (
        \\\\.section .start, "ax"
        \\\\.word 0x20001000, _start
        \\\\.global _start
        \\\\.thumb_func
        \\\\_start: b run
    );
}
fn call(operation: usize, block: usize) usize {
    return asm volatile ("bkpt 0xab"
        : [result] "={r0}" (-> usize),
        : [operation] "{r0}" (operation), [block] "{r1}" (block),
        : .{ .memory = true });
}
"""
_RISCV = """
comptime {
    asm (
        \\\\.section .start, "ax"
        \\\\.global _start
        \\\\_start: li sp, 0x80010000
        \\\\j run
    );
}
fn call(operation: usize, block: usize) usize {
    return asm volatile (
        \\\\.balign 16
        \\\\slli zero, zero, 0x1f
        \\\\ebreak
        \\\\srai zero, zero, 7
        : [result] "={x10}" (-> usize),
        : [operation] "{x10}" (operation), [block] "{x11}" (block),
        : .{ .memory = true });
}
"""
_LAYOUT = """SECTIONS {
    .text %#x : { KEEP(*(.start)) *(.text*) }
    .rodata : { *(.rodata*) *(.srodata*) }
    /DISCARD/ : { *(.ARM.ex*) *(.eh_frame*) }
}
"""


class Board(NamedTuple):
    zig_triple: str
    processor: str
    origin: int  # where it starts
    start_up: str

    @property
    def flags(self) -> tuple[str, ...]:
        return ("-mcpu", self.processor, "--script", "layout.ld", "-fno-compiler-rt")

    def files(self, probe: str) -> dict[str, str]:
        # Zig adds start-up code of its own to a program that does not declare `_start`.
        source = f"pub const _start = {{}};\n{self.start_up}{_COMMON}{probe}"
        return {"probe.zig": source, "layout.ld": _LAYOUT % self.origin}


SEMIHOSTED = {
    "thumbv7m-none-eabi": Board("thumb-freestanding-eabi", "cortex_m3", 0, _CORTEX_M),
    # With no extension, so that the three instructions of a call are not compressed.
    "riscv32-none-elf": Board("riscv32-freestanding-none", "generic_rv32", 0x80000000, _RISCV),
}


def prints(text: bytes) -> str:
    return f"fn probe() usize {{ write({json.dumps(text.decode())}); return 0; }}\n"

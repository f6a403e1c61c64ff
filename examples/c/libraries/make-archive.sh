#!/bin/sh
# make-archive.sh ZIG TARGET TMP OUTPUT SOURCE...
set -eu
zig=$1 target=$2 tmp=$3 output=$4
shift 4
for source; do
    "$zig" cc -target "$target" -O2 -c "$source" -o "$tmp/$(basename "$source" .c).o"
done
"$zig" ar rcs "$output" "$tmp"/*.o

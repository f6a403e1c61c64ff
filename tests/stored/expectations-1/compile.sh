# A case's lines that start with "#build " are what the compiler does.
eval "$(sed -n 's/^#build //p' "$1")"
{ echo '#!/bin/sh'; cat "$1"; } >"$2"

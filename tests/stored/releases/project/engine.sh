# A test's lines that start with "run " are what its program does.
{ echo '#!/bin/sh'; sed -n 's/^run //p' "$1"; } >"$2"
